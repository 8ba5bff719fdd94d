-- Stops a sandbox for a drain: a `replace` one to move it, or any once the deadline has passed. No
-- row means that the hold was lifted, or that the row has changed.
UPDATE sandboxes AS s
SET status = 'stopping',
    moving = hold.moves AND s.on_host_loss = 'replace',
    cause = CASE WHEN hold.overdue THEN 'drain_deadline' ELSE 'drain_move' END,
    detail = NULL, actor = hold.actor
FROM json_to_recordset(locked($1)) AS r (id text, owner_agent_id text, lease_gen bigint),
LATERAL (SELECT bool_or(h.move) AS moves, bool_or(is_past_deadline(h)) AS overdue,
                max(h.actor) AS actor
         FROM drain_holds AS h WHERE h.agent_id = r.owner_agent_id) AS hold
WHERE s.id = r.id
  AND s.owner_agent_id = r.owner_agent_id
  AND s.lease_gen <= r.lease_gen
  AND NOT has_ended(s.status) AND s.status <> 'stopping' AND s.holder IS NOT NULL
  AND (hold.overdue OR (hold.moves AND s.on_host_loss = 'replace'))
RETURNING s.id, NULL, NULL
