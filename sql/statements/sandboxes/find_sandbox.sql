-- Whether a sandbox exists. No row means that there is none, or that it is another project's.
SELECT s.id, NULL, NULL
FROM json_to_recordset($1) AS r (id text, project text, all_projects boolean)
JOIN sandboxes AS s USING (id)
WHERE may_see(r.project, r.all_projects, s)
