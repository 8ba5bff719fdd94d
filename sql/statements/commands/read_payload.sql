-- The payload of a command, for the host that has just claimed it. No row means that its caller has
-- given up meanwhile.
SELECT '', NULL, c.payload
FROM json_to_recordset($1) AS r (command_id text, agent_id text, holder text, lease_gen bigint)
JOIN commands AS c ON c.id = r.command_id
WHERE (c.agent_id, c.holder, c.claim_gen) = (r.agent_id, r.holder, r.lease_gen)
