-- As wait_leases.sql, for the rows in agents.
SELECT NULL FROM agents
WHERE id = ANY (ARRAY(
    SELECT unnest(ARRAY[r.agent_id, (SELECT owner_agent_id FROM sandboxes AS s WHERE s.id = r.id)])
    FROM json_to_recordset($1) AS r (agent_id text, id text)))
ORDER BY id FOR NO KEY UPDATE
