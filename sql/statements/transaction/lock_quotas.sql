-- Takes the turn to admit sandboxes of each project in the batch, before anything else is locked.
-- Answers 'locked' for the items of a project whose turn did not come; has_quota_lock() knows which.
WITH item AS MATERIALIZED (
    SELECT r.key, project_for(r.project, r.all_projects) AS project
    FROM json_to_recordset($1) AS r (key text, project text, all_projects boolean)
), busy AS MATERIALIZED (
    SELECT set_config('tenure.busy_projects', coalesce(array_agg(project), '{}')::text, true)::text[]
               AS projects,
           set_config('tenure.left_out', '{}', true)
    FROM (SELECT DISTINCT project FROM item WHERE project IS NOT NULL ORDER BY project OFFSET 0) AS each
    WHERE NOT lock_quota(project)
)
SELECT unnest(ARRAY(SELECT key FROM item WHERE project = ANY (busy.projects))), 'locked', NULL FROM busy
