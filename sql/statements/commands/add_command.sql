-- Queues a command for the present copy of a sandbox, or answers 'not_running'. The log of an ended one
-- is not worth waiting for if its host is away. 'unsupported' says that the host lacks the feature.
-- If the sandbox keeps its files, a stream that only reads them is queued as a `read`, until they are
-- 'files_gone'. The relay cannot read them after the end, so it gets 'no_stream'.
-- No row means that there is no such sandbox in the caller's project.
WITH request AS MATERIALIZED (
    SELECT r.*, s.fencing_token, s.owner_agent_id, s.holder, queued.kind AS queued_kind,
           CASE WHEN queued.kind IN ('read', 'get_file') AND has_ended(s.status)
                     AND s.keep_files_seconds IS NOT NULL AND files_kept_until(s) IS NULL
                    THEN 'files_gone'
                WHEN queued.kind = 'get_file' AND has_ended(s.status)
                     AND s.keep_files_seconds IS NOT NULL THEN 'no_stream'
                WHEN NOT takes_command(s, queued.kind) THEN 'not_running'
                WHEN has_ended(s.status) AND NOT is_in_touch(s) THEN 'host_away'
                WHEN NOT (SELECT coalesce(a.features, '[]') ? r.feature FROM agents AS a
                          WHERE a.id = s.owner_agent_id) THEN 'unsupported' END AS refusal
    FROM json_to_recordset($1) AS r (command_id text, id text, project text, all_projects boolean,
                                     kind text, feature text, payload json, claim_within_ms bigint,
                                     run_within_ms bigint, reads_files boolean)
    JOIN sandboxes AS s USING (id),
    LATERAL (SELECT CASE WHEN r.reads_files AND s.keep_files_seconds IS NOT NULL THEN 'read'
                         ELSE r.kind END AS kind) AS queued
    WHERE may_see(r.project, r.all_projects, s)
), added AS (
    INSERT INTO commands (id, sandbox_id, fencing_token, agent_id, holder, kind, payload, claim_by,
                          expires_at)
    SELECT command_id, id, fencing_token, owner_agent_id, holder, queued_kind, payload::text,
           clock_timestamp() + claim_within_ms * interval '1 millisecond',
           clock_timestamp() + (claim_within_ms + run_within_ms) * interval '1 millisecond'
    FROM request WHERE refusal IS NULL
)
SELECT command_id, refusal,
       format('{"fencing_token":%s,"may_read_kept":%s}', fencing_token, (queued_kind = 'read')::text)
FROM request
