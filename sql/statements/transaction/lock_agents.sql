-- As lock_leases.sql, for the host's row in agents alone: a heartbeat never waits for a renewal.
WITH item AS MATERIALIZED (
    SELECT * FROM unnest($2, $3) AS r (key, agent_id)
), got AS MATERIALIZED (
    SELECT id FROM agents
    WHERE id = ANY ($3)
    ORDER BY id FOR NO KEY UPDATE SKIP LOCKED
), left_out AS (
    SELECT set_config('tenure.left_out', coalesce(array_agg(key), '{}')::text, true),
           array_agg(key) FILTER (WHERE EXISTS (
               SELECT FROM agents AS a WHERE a.id = item.agent_id OFFSET 0)) AS locked
    FROM item WHERE agent_id NOT IN (SELECT id FROM got)
)
SELECT unnest(locked), 'locked', NULL FROM left_out
