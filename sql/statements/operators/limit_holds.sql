-- Answers 'too_many_holds' where drain.sql will take no new one.
SELECT r.agent_id, 'too_many_holds', NULL
FROM json_to_recordset(locked($1)) AS r (agent_id text, hold text, by_host boolean)
WHERE has_too_many_holds(r.agent_id, r.hold, r.by_host)
