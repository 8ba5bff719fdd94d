-- Counts the `confirmed` sandboxes that wait for word of their copy and the hosts whose power fence has
-- failed, and lists the hosts to switch off and the attempts that have run out. It only proposes.
WITH given_up AS MATERIALIZED (
    SELECT agent_id FROM agent_leases WHERE ended = 'reclaimed'
    UNION
    SELECT agent_id FROM former_holders
)
SELECT '', NULL, json_build_object(
    'unconfirmed', (
        SELECT coalesce(sum((SELECT count(*) FROM sandboxes AS s
                             WHERE s.owner_agent_id = l.agent_id AND NOT has_ended(s.status)
                               AND awaits_confirmation(s, l))), 0)
        FROM given_up JOIN agent_leases AS l USING (agent_id)),
    'failing', (SELECT count(*) FROM power_fences AS p JOIN agent_leases AS l USING (agent_id)
                WHERE p.failure IS NOT NULL AND NOT l.confirmed_dead),
    'due', ARRAY(
        SELECT l.agent_id
        FROM given_up JOIN power_fences AS p USING (agent_id) JOIN agent_leases AS l USING (agent_id)
        JOIN agents AS a ON a.id = l.agent_id
        WHERE is_due_for_power_fence(a, l, p)
        ORDER BY p.until_ms, l.horizon_ms LIMIT 100),
    'abandoned', ARRAY(
        SELECT json_build_object('agent_id', p.agent_id, 'attempt', p.attempt)
        FROM power_fences AS p WHERE p.attempt IS NOT NULL AND NOT is_under_way(p) LIMIT 100))
