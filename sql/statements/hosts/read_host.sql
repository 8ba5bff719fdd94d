-- One host. No row means that there is none.
SELECT a.id, NULL, host_document(a, l)
FROM json_to_recordset($1) AS r (agent_id text)
JOIN agents AS a ON a.id = r.agent_id
JOIN agent_leases AS l USING (agent_id)
