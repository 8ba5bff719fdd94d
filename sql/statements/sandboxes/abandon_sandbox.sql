-- Fails a sandbox that no host has claimed while its caller waited. No row means that one has.
UPDATE sandboxes AS s
SET status = 'failed', cause = 'not_claimed', detail = 'no host claimed it in time', actor = NULL
FROM json_to_recordset(locked($1)) AS r (id text, owner_agent_id text, lease_gen bigint)
WHERE s.id = r.id
  AND s.owner_agent_id = r.owner_agent_id
  AND s.lease_gen <= r.lease_gen
  AND s.status = 'creating' AND NOT s.moving
RETURNING s.id, NULL, NULL
