-- Takes a host that runs nothing out of the fleet, or answers with leave_refusal. Its term ends and its
-- tokens lapse. forget.sql follows; if the host still owns a sandbox that waits for room, it is now
-- ephemeral, and is forgotten after that.
WITH request AS MATERIALIZED (
    SELECT l.agent_id, l.lease_gen, l.ended, leave_refusal(l) AS refusal
    FROM json_to_recordset(locked($1)) AS r (agent_id text)
    JOIN agent_leases AS l USING (agent_id)
), host AS MATERIALIZED (
    SELECT * FROM request WHERE refusal IS NULL
), released AS (
    UPDATE agent_leases AS l
    SET ended = coalesce(nullif(l.ended, 'expired'), 'released'), released_gen = l.lease_gen,
        expires_at = least(l.expires_at, statement_timestamp())
    FROM host AS h WHERE l.agent_id = h.agent_id
), marked AS (
    UPDATE agents AS a SET ephemeral = true, out_since = 'epoch' FROM host AS h WHERE a.id = h.agent_id
), lapsed AS (
    UPDATE tokens AS t SET revoked_at = statement_timestamp(), lapsed = true
    FROM host AS h WHERE t.agent_id = h.agent_id AND t.revoked_at IS NULL
), recorded AS (
    INSERT INTO events (kind, agent_id, lease_gen, cause)
    SELECT 'term_ended', agent_id, lease_gen, 'released' FROM host WHERE ended IS NULL
)
SELECT agent_id, refusal, json_build_object(
    'forgotten', (SELECT net_slots_reserved = 0 FROM agents WHERE id = agent_id))
FROM request
