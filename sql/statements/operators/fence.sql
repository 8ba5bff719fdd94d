-- Ends a host's lease and bars a new one; with `dead`, also skips the wait for its sandboxes. The
-- horizon stays, since a host that is only fenced may not have heard.
WITH fenced AS (
    UPDATE agent_leases AS l
    SET barred = true, confirmed_dead = l.confirmed_dead OR r.dead IS TRUE,
        bar = bar_document('operator', r.actor, r.reason),
        ended = CASE WHEN r.dead THEN 'confirmed_dead'
                     ELSE coalesce(nullif(l.ended, 'expired'), 'fenced_by_operator') END,
        expires_at = least(l.expires_at, statement_timestamp())
    FROM json_to_recordset(locked($1)) AS r (agent_id text, dead boolean, reason text, actor text)
    JOIN agent_leases AS old USING (agent_id)
    WHERE l.agent_id = r.agent_id
    RETURNING r.*, l.lease_gen, l.ended, old.ended IS NULL AS was_open
), planned AS (
    UPDATE agents AS a SET out_since = 'epoch' FROM fenced AS f WHERE a.id = f.agent_id
)
INSERT INTO events (kind, agent_id, lease_gen, cause, actor, detail)
SELECT e.kind, f.agent_id, f.lease_gen, e.cause, f.actor,
       jsonb_strip_nulls(jsonb_build_object('reason', f.reason))
FROM fenced AS f, LATERAL (VALUES
    (CASE WHEN f.dead THEN 'confirm_dead' ELSE 'fence' END, 'operator', true),
    ('term_ended', f.ended, f.was_open)) AS e (kind, cause, happened)
WHERE e.happened
