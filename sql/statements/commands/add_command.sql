-- Queues a command for the present copy of a sandbox, or answers 'not_running'. The log of an ended one
-- is not worth waiting for if its host is away. 'unsupported' says that the host lacks the feature.
-- No row means that there is no such sandbox in the caller's project.
WITH request AS MATERIALIZED (
    SELECT r.*, s.fencing_token, s.owner_agent_id, s.holder,
           CASE WHEN NOT takes_command(s, r.kind) THEN 'not_running'
                WHEN has_ended(s.status) AND NOT is_in_touch(s) THEN 'host_away'
                WHEN NOT (SELECT coalesce(a.features, '[]') ? r.feature FROM agents AS a
                          WHERE a.id = s.owner_agent_id) THEN 'unsupported' END AS refusal
    FROM json_to_recordset($1) AS r (command_id text, id text, project text, all_projects boolean,
                                     kind text, feature text, payload json, claim_within_ms bigint,
                                     run_within_ms bigint)
    JOIN sandboxes AS s USING (id)
    WHERE may_see(r.project, r.all_projects, s)
), added AS (
    INSERT INTO commands (id, sandbox_id, fencing_token, agent_id, holder, kind, payload, claim_by,
                          expires_at)
    SELECT command_id, id, fencing_token, owner_agent_id, holder, kind, payload::text,
           clock_timestamp() + claim_within_ms * interval '1 millisecond',
           clock_timestamp() + (claim_within_ms + run_within_ms) * interval '1 millisecond'
    FROM request WHERE refusal IS NULL
)
SELECT command_id, refusal, format('{"fencing_token":%s}', fencing_token) FROM request
