-- Removes a project's share and limits, and nothing else of it. No row means that it had none.
WITH removed AS (
    DELETE FROM projects AS p WHERE name = $1 -> 0 ->> 'name'
    RETURNING p.name, jsonb_strip_nulls(to_jsonb(p) - 'updated_at') AS document, stamp_project(p.name)
)
INSERT INTO events (kind, project, cause, actor, detail)
SELECT 'project', name, 'removed', $1 -> 0 ->> 'actor', document FROM removed
RETURNING '', NULL, NULL
