-- As wait_leases.sql, for the rows in agents.
SELECT NULL FROM agents
WHERE id = ANY (ARRAY(
    SELECT unnest(ARRAY[r.agent_id, (SELECT owner_agent_id FROM sandboxes AS s WHERE s.id = r.id)])
    FROM unnest($3, $4) AS r (agent_id, id)))
ORDER BY id FOR NO KEY UPDATE
