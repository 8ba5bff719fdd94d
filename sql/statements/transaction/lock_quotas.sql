-- Takes the turn to admit sandboxes of each project in the batch, before anything else is locked.
-- Answers 'locked' for the items of a project whose turn did not come; has_quota_lock() knows which.
WITH item AS NOT MATERIALIZED (
    SELECT key, project_for(project, true) AS project FROM unnest($2, $5) AS r (key, project)
), busy AS MATERIALIZED (
    SELECT set_config('tenure.busy_projects', coalesce(array_agg(project), '{}')::text, true)::text[]
               AS projects,
           set_config('tenure.left_out', '{}', true)
    FROM (SELECT DISTINCT project FROM item ORDER BY project OFFSET 0) AS each
    WHERE NOT lock_quota(project)
)
SELECT unnest(ARRAY(SELECT key FROM item WHERE project = ANY (busy.projects))), 'locked', NULL
FROM busy WHERE projects <> '{}'
