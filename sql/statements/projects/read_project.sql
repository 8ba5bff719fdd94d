-- A project's limits and use. Every name is a project. No row means that it is not the caller's.
SELECT '', NULL, project_document(r.name)
FROM json_to_recordset($1) AS r (name text, project text, all_projects boolean)
WHERE may_see_project(r.project, r.all_projects, r.name)
