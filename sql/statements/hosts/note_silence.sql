-- Records that a host has gone stale or its lease has expired, once each. Both are true from the
-- moment the clock says so; this only writes the history. Answers nothing.
WITH host AS MATERIALIZED (
    SELECT a.id, l.lease_gen,
           CASE WHEN NOT a.stale_noted AND NOT is_fresh(a)
                THEN a.heartbeat_at + timing('stale_after') END AS stale_at,
           CASE WHEN l.ended IS NULL AND NOT is_live(l) THEN l.expires_at END AS expired_at
    FROM json_to_recordset(locked($1)) AS r (agent_id text)
    JOIN agents AS a ON a.id = r.agent_id
    JOIN agent_leases AS l USING (agent_id)
), expired AS (
    UPDATE agent_leases AS l SET ended = 'expired'
    FROM host AS h WHERE l.agent_id = h.id AND h.expired_at IS NOT NULL
), silent AS (
    UPDATE agents AS a
    SET stale_noted = a.stale_noted OR h.stale_at IS NOT NULL,
        out_since = least(a.out_since, h.stale_at, h.expired_at)
    FROM host AS h WHERE a.id = h.id AND coalesce(h.stale_at, h.expired_at) IS NOT NULL
)
INSERT INTO events (kind, agent_id, lease_gen, cause, detail)
SELECT e.kind, h.id, e.lease_gen, e.cause, jsonb_build_object('since', e.since)
FROM host AS h, LATERAL (VALUES ('host_stale', NULL, 'no_heartbeat', h.stale_at),
                                ('term_ended', h.lease_gen, 'expired', h.expired_at))
    AS e (kind, lease_gen, cause, since)
WHERE e.since IS NOT NULL
