-- Makes a stale host fresh, so that heartbeat.sql takes its offer, or answers 'lease_held'. It
-- changes neither the lease nor its holder.
WITH request AS MATERIALIZED (
    SELECT r.*, a.stale_noted,
           (is_held_by_another(l, r.holder) OR (is_live(l) AND l.holder <> r.holder)) AS refused
    FROM json_to_recordset(locked($1)) AS r (agent_id text, holder text)
    JOIN agent_leases AS l USING (agent_id)
    JOIN agents AS a ON a.id = r.agent_id
), admitted AS (
    UPDATE agents AS a
    SET holder = r.holder, heartbeat_at = statement_timestamp(), stale_noted = false
    FROM request AS r WHERE a.id = r.agent_id AND NOT r.refused
), recorded AS (
    INSERT INTO events (kind, agent_id, cause)
    SELECT 'host_fresh', agent_id, 'heartbeat' FROM request WHERE stale_noted AND NOT refused
)
SELECT agent_id, 'lease_held', NULL FROM request WHERE refused
