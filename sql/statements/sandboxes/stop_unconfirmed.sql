-- Makes a lost `confirmed` sandbox `stopping`, as a drain would, so that confirm_stopped.sql can take
-- an operator's word on its copy. That is the way out when its host has a new holder. Answers nothing.
UPDATE sandboxes AS s
SET status = 'stopping', moving = true, cause = 'operator', actor = r.actor, detail = NULL
FROM json_to_recordset(locked($1)) AS r (id text, actor text, fencing_token bigint)
JOIN sandboxes AS seen USING (id)
WHERE s.id = r.id
  AND s.owner_agent_id = seen.owner_agent_id
  AND s.lease_gen <= seen.lease_gen
  AND s.status = 'lost' AND s.replace_when = 'confirmed' AND s.holder IS NOT NULL
  AND (s.fencing_token = r.fencing_token) IS NOT FALSE
