-- Whether a stream may go on. No row means that the copy to which it leads has been lost or replaced.
SELECT r.command_id, NULL, NULL
FROM json_to_recordset($1) AS r (command_id text, id text, project text, all_projects boolean,
                                 fencing_token bigint)
JOIN sandboxes AS s USING (id, fencing_token)
WHERE may_see(r.project, r.all_projects, s) AND s.status <> 'lost'
