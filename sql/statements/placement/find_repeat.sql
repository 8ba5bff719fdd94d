-- Answers a request whose id exists: 'repeated' with the sandbox, or 'id_conflict'. The row is
-- locked first, so that the commit waits for any synchronous replica before the answer is given.
SELECT s.id,
       CASE WHEN s.request_digest = r.request_digest
                 AND s.project = project_for(r.project, r.all_projects)
            THEN 'repeated' ELSE 'id_conflict' END,
       sandbox_document(s)
FROM json_to_recordset(locked($1)) AS r (id text, project text, all_projects boolean,
                                         request_digest text)
JOIN sandboxes AS s USING (id)
