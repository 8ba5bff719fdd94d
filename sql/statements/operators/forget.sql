-- Removes a host that owns no unfinished sandbox and is not being switched off, and revokes its tokens.
-- An operator can remove one that is stale and fenced, or confirmed dead. The cause 'left' is for one
-- that leave.sql has just let go, and 'gone' for an ephemeral one. Otherwise it answers why not.
WITH request AS MATERIALIZED (
    SELECT r.*, CASE
        WHEN is_under_way(p) THEN 'host_in_use'
        WHEN a.net_slots_reserved > 0 THEN
            CASE WHEN l.confirmed_dead THEN 'host_emptying' ELSE 'host_not_empty' END
        WHEN r.cause = 'left' THEN leave_refusal(l)
        WHEN r.cause = 'gone' THEN CASE WHEN NOT is_due_to_be_forgotten(a, l) THEN 'not_applied' END
        WHEN (is_fresh(a) OR is_live(l)) AND NOT l.confirmed_dead THEN 'host_in_touch' END AS refusal
    FROM json_to_recordset(locked($1)) AS r (agent_id text, actor text, cause text)
    JOIN agents AS a ON a.id = r.agent_id
    JOIN agent_leases AS l USING (agent_id)
    LEFT JOIN power_fences AS p USING (agent_id)
), host AS MATERIALIZED (
    SELECT agent_id, actor, cause FROM request WHERE refusal IS NULL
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
    UPDATE tokens AS t SET revoked_at = statement_timestamp(), lapsed = h.cause IS NOT NULL
    FROM host AS h WHERE t.agent_id = h.agent_id AND t.revoked_at IS NULL
), counted AS (
    UPDATE fleet SET hosts_forgotten = hosts_forgotten + 1
    WHERE only_row AND EXISTS (SELECT FROM host)
), recorded AS (
    INSERT INTO events (kind, agent_id, cause, actor)
    SELECT 'forget', agent_id, coalesce(cause, 'operator'), actor FROM host
)
SELECT agent_id, refusal, NULL FROM request WHERE cause IS DISTINCT FROM 'left'
