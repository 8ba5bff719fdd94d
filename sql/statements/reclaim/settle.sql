-- Reclaims a sandbox that is not being placed again: it becomes lost, failed or deleted. No row
-- means that its host has come back, or that the row has changed.
UPDATE sandboxes AS s
SET status = status_after_reclaim(s, l),
    holder = CASE WHEN s.status = 'stopping' AND s.moving THEN NULL ELSE s.holder END,
    cause = CASE WHEN s.status = 'creating' AND s.holder IS NULL THEN 'host_fault'
                 WHEN l.confirmed_dead THEN 'confirmed_dead'
                 WHEN s.holder <> l.holder THEN 'holder_changed' ELSE 'reclaimed' END,
    detail = CASE WHEN s.status = 'creating' AND s.holder IS NULL THEN s.detail
                  WHEN s.status = 'creating' THEN 'its host never claimed it, and no other has room'
                  WHEN s.status = 'stopping' AND NOT s.moving THEN NULL
                  WHEN needs_confirmation(s, l)
                      THEN 'waiting for word that its copy has stopped, and then for an eligible host'
                  WHEN s.on_host_loss = 'replace' THEN 'waiting for an eligible host'
                  WHEN l.confirmed_dead THEN 'its host was confirmed dead'
                  WHEN s.holder <> l.holder THEN 'its host came back as a new holder'
                  ELSE 'its host is silent' END,
    actor = NULL
FROM json_to_recordset(locked($1)) AS r (id text, owner_agent_id text, lease_gen bigint)
JOIN agent_leases AS l ON l.agent_id = r.owner_agent_id
WHERE s.id = r.id
  AND s.owner_agent_id = r.owner_agent_id
  AND s.lease_gen <= r.lease_gen
  AND is_reclaimable(s, l)
  AND s.status <> status_after_reclaim(s, l)
RETURNING s.id, NULL, NULL
