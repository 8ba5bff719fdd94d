-- Locks all that an item touches: the host that it names, the sandbox that it names, and that
-- sandbox's owner. Leases come first, then agents, then sandboxes, each in id order. Answers for an
-- item that is locked by someone else or names nothing known; locked() then leaves it out. Here
-- the owner of a sandbox that has none yet is ''.
WITH item AS MATERIALIZED (
    SELECT r.*, (SELECT coalesce(s.owner_agent_id, '') FROM sandboxes AS s WHERE s.id = r.id) AS owner
    FROM unnest($2, $3, $4) AS r (key, agent_id, id)
), wanted AS MATERIALIZED (
    SELECT agent_id FROM item WHERE agent_id IS NOT NULL
    UNION ALL SELECT owner FROM item WHERE owner IS NOT NULL
), got_leases AS MATERIALIZED (
    SELECT agent_id FROM agent_leases
    WHERE agent_id = ANY (ARRAY(SELECT agent_id FROM wanted))
    ORDER BY agent_id FOR NO KEY UPDATE SKIP LOCKED
), got_agents AS MATERIALIZED (
    SELECT id FROM agents
    WHERE id = ANY (ARRAY(SELECT agent_id FROM got_leases))
    ORDER BY id FOR NO KEY UPDATE SKIP LOCKED
), busy AS MATERIALIZED (
    SELECT agent_id FROM agent_leases
    WHERE agent_id = ANY (ARRAY(SELECT agent_id FROM wanted
                                WHERE agent_id NOT IN (SELECT id FROM got_agents)))
), got_sandboxes AS MATERIALIZED (
    SELECT id, coalesce(owner_agent_id, '') FROM sandboxes
    WHERE id = ANY (ARRAY(SELECT id FROM item
                          WHERE owner IS NOT NULL AND owner NOT IN (SELECT agent_id FROM busy)))
    ORDER BY id FOR NO KEY UPDATE SKIP LOCKED
), judged AS MATERIALIZED (
    SELECT key, CASE
        WHEN agent_id IN (SELECT agent_id FROM busy) THEN 'locked'
        WHEN agent_id IS NULL AND owner IS NULL THEN 'unknown_sandbox'
        WHEN agent_id IS NOT NULL AND agent_id NOT IN (SELECT id FROM got_agents)
            THEN 'unknown_host'
        WHEN owner IS NOT NULL AND (id, owner) NOT IN (SELECT * FROM got_sandboxes) THEN 'locked'
    END AS refusal
    FROM item
), left_out AS (
    SELECT set_config('tenure.left_out', coalesce(array_agg(key), '{}')::text, true),
           array_agg(key) AS keys, array_agg(refusal) AS refusals
    FROM judged WHERE refusal IS NOT NULL
)
SELECT unnest(keys), unnest(refusals), NULL FROM left_out
