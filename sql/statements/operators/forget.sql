-- Removes a host that is stale, fenced and owns no unfinished sandbox, and revokes its tokens.
-- Otherwise, or while it is being switched off, answers 'host_in_use'.
WITH request AS MATERIALIZED (
    SELECT r.*, is_fresh(a) OR is_live(l) OR a.net_slots_reserved > 0 OR is_under_way(p) AS in_use
    FROM json_to_recordset(locked($1)) AS r (agent_id text, actor text)
    JOIN agents AS a ON a.id = r.agent_id
    JOIN agent_leases AS l USING (agent_id)
    LEFT JOIN power_fences AS p USING (agent_id)
), host AS MATERIALIZED (
    SELECT agent_id, actor FROM request WHERE NOT in_use
), leases AS (
    DELETE FROM agent_leases AS t USING host AS h WHERE t.agent_id = h.agent_id
), hosts AS (
    DELETE FROM agents AS t USING host AS h WHERE t.id = h.agent_id
), holds AS (
    DELETE FROM drain_holds AS t USING host AS h WHERE t.agent_id = h.agent_id
), holders AS (
    DELETE FROM former_holders AS t USING host AS h WHERE t.agent_id = h.agent_id
), copies AS (
    DELETE FROM left_copies AS t USING host AS h WHERE t.agent_id = h.agent_id
), unknown AS (
    DELETE FROM orphans AS t USING host AS h WHERE t.agent_id = h.agent_id
), targets AS (
    DELETE FROM power_fences AS t USING host AS h WHERE t.agent_id = h.agent_id
), revoked AS (
    UPDATE tokens AS t SET revoked_at = statement_timestamp()
    FROM host AS h WHERE t.agent_id = h.agent_id AND t.revoked_at IS NULL
), counted AS (
    UPDATE fleet SET hosts_forgotten = hosts_forgotten + 1
    WHERE only_row AND EXISTS (SELECT FROM host)
), recorded AS (
    INSERT INTO events (kind, agent_id, cause, actor)
    SELECT 'forget', agent_id, 'operator', actor FROM host
)
SELECT agent_id, CASE WHEN in_use THEN 'host_in_use' END, NULL FROM request
