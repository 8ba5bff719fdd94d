-- After the database's clock has stepped back, brings a host's times from the future to the
-- present, so that a dead host goes stale and fenced on schedule. Answers nothing.
WITH host AS MATERIALIZED (
    SELECT agent_id FROM json_to_recordset(locked($1)) AS r (agent_id text)
), heartbeats AS (
    UPDATE agents AS a
    SET heartbeat_at = least(a.heartbeat_at, statement_timestamp()), penalised_until = 'epoch'
    FROM host AS h WHERE a.id = h.agent_id AND a.heartbeat_at > statement_timestamp()
)
UPDATE agent_leases AS l
SET expires_at = least(l.expires_at, statement_timestamp()
                       + CASE WHEN l.ended IS NULL THEN greatest(l.ttl, timing('longest_ttl'))
                              ELSE '0' END),
    renewed_at = least(l.renewed_at, statement_timestamp())
FROM host AS h
WHERE l.agent_id = h.agent_id
  AND greatest(l.expires_at, l.renewed_at) > statement_timestamp()
