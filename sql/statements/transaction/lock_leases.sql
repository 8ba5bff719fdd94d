-- Locks the lease row of each item's host. Answers 'locked' for one that someone else holds. Later
-- statements leave those out, and hosts that do not exist, by reading the batch through locked().
WITH item AS MATERIALIZED (
    SELECT * FROM unnest($2, $3) AS r (key, agent_id)
), got AS MATERIALIZED (
    SELECT agent_id FROM agent_leases
    WHERE agent_id = ANY ($3)
    ORDER BY agent_id FOR NO KEY UPDATE SKIP LOCKED
), left_out AS (
    SELECT set_config('tenure.left_out', coalesce(array_agg(key), '{}')::text, true),
           array_agg(key) FILTER (WHERE EXISTS (
               SELECT FROM agent_leases AS l WHERE l.agent_id = item.agent_id OFFSET 0)) AS locked
    FROM item WHERE agent_id NOT IN (SELECT agent_id FROM got)
)
SELECT unnest(locked), 'locked', NULL FROM left_out
