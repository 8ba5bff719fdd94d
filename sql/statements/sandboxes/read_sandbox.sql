-- One sandbox. No row means that there is none, or that it is another project's.
SELECT s.id, CASE WHEN is_too_bulky(sandbox_bytes(s)) THEN 'bulky' END,
       CASE WHEN NOT is_too_bulky(sandbox_bytes(s)) THEN sandbox_document(s, r.redacted) END
FROM json_to_recordset($1) AS r (id text, project text, all_projects boolean, redacted boolean)
JOIN sandboxes AS s USING (id)
WHERE may_see(r.project, r.all_projects, s)
