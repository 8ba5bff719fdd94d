-- Answers 'not_own_hold' to a host that names a hold which someone else has taken. drain.sql and
-- undrain.sql leave such a hold as it is.
SELECT r.agent_id, 'not_own_hold', NULL
FROM json_to_recordset(locked($1)) AS r (agent_id text, hold text, by_host boolean)
JOIN drain_holds AS h ON (h.agent_id, h.name) = (r.agent_id, r.hold)
WHERE r.by_host AND NOT h.by_host
