-- Fails a queued sandbox whose time is up, with the refusal that it would get now. Answers
-- 'not_applied' for one that is no longer queued. No row means that its time is not up.
WITH request AS MATERIALIZED (
    SELECT r.*, s.status = 'queued' AND s.lease_gen = r.lease_gen AS is_queued
    FROM json_to_recordset(locked($1)) AS r (id text, lease_gen bigint, refusal jsonb)
    JOIN sandboxes AS s USING (id)
), expired AS (
    UPDATE sandboxes AS s
    SET status = 'failed', cause = 'queue_timeout', actor = NULL, refusal = r.refusal,
        detail = format('not placed within %s s: %s', s.queue_seconds, r.refusal ->> 'error')
    FROM request AS r
    WHERE s.id = r.id
      AND s.owner_agent_id IS NULL
      AND s.lease_gen <= r.lease_gen
      AND r.is_queued AND queued_until(s) <= statement_timestamp()
    RETURNING s.id
)
SELECT id, NULL, NULL FROM expired
UNION ALL
SELECT id, 'not_applied', NULL FROM request WHERE NOT is_queued
