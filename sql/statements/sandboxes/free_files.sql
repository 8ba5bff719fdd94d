-- Gives up the kept files of an ended sandbox, if it has any. They leave its host's work list, and so
-- the host removes them. Answers 'not_ended' for any other sandbox. No row means that there is none,
-- or that it is another project's.
WITH request AS MATERIALIZED (
    SELECT s.id, s.project, s.owner_agent_id, s.lease_gen, has_ended(s.status) AS ended, r.actor
    FROM json_to_recordset(locked($1)) AS r (id text, project text, all_projects boolean, actor text)
    JOIN sandboxes AS s USING (id)
    WHERE may_see(r.project, r.all_projects, s)
), freed AS (
    DELETE FROM kept_files AS k USING request AS r
    WHERE k.sandbox_id = r.id AND k.agent_id = r.owner_agent_id AND r.ended
    RETURNING r.*
), recorded AS (
    INSERT INTO events (kind, agent_id, sandbox_id, project, lease_gen, cause, actor)
    SELECT 'files_freed', owner_agent_id, id, project, lease_gen, 'client', actor FROM freed
)
SELECT id, CASE WHEN NOT ended THEN 'not_ended' END, NULL FROM request
