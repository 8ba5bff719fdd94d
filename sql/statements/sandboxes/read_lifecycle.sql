-- A sandbox's lifetime. For a change that came too late, 'not_running'.
SELECT s.id, CASE WHEN num_nonnulls(r.ttl_seconds, r.expires_in_seconds, r.persistent) > 0
                  THEN 'not_running' END,
       lifecycle_document(s)
FROM json_to_recordset($1) AS r (id text, project text, all_projects boolean, ttl_seconds numeric,
                                 expires_in_seconds numeric, persistent boolean)
JOIN sandboxes AS s USING (id)
WHERE may_see(r.project, r.all_projects, s)
