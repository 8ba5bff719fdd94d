-- Queues a command for the present copy of a sandbox, or answers 'not_running'. No row means that
-- there is no such sandbox in the caller's project.
WITH request AS MATERIALIZED (
    SELECT r.*, s.fencing_token, s.owner_agent_id, s.holder,
           takes_command(s, r.kind) AS accepted
    FROM json_to_recordset($1) AS r (command_id text, id text, project text, all_projects boolean,
                                     kind text, payload json, claim_within_ms bigint,
                                     run_within_ms bigint)
    JOIN sandboxes AS s USING (id)
    WHERE may_see(r.project, r.all_projects, s)
), added AS (
    INSERT INTO commands (id, sandbox_id, fencing_token, agent_id, holder, kind, payload, claim_by,
                          expires_at)
    SELECT command_id, id, fencing_token, owner_agent_id, holder, kind, payload::text,
           clock_timestamp() + claim_within_ms * interval '1 millisecond',
           clock_timestamp() + (claim_within_ms + run_within_ms) * interval '1 millisecond'
    FROM request WHERE accepted
)
SELECT command_id, CASE WHEN NOT accepted THEN 'not_running' END, NULL FROM request
