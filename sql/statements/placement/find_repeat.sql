-- Answers a request whose id exists: 'repeated' with the sandbox, or 'id_conflict'. The row is
-- locked first, so that the commit waits for any synchronous replica before the answer is given.
SELECT s.id, CASE WHEN is_repeat THEN 'repeated' ELSE 'id_conflict' END,
       CASE WHEN is_repeat THEN sandbox_document(s) END
FROM json_to_recordset(locked($1)) AS r (id text, project text, all_projects boolean,
                                         request_digest text)
JOIN sandboxes AS s USING (id),
LATERAL (SELECT s.request_digest = r.request_digest
                AND s.project = project_for(r.project, r.all_projects)) AS same (is_repeat)
