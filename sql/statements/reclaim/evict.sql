-- Stops a sandbox for a drain: a `replace` one to move it, or any once the deadline has passed. Until
-- then the members of a group go one at a time. No row means that the hold was lifted, that the row
-- has changed, or that it is another member's turn.
WITH request AS MATERIALIZED (
    SELECT r.*, hold.*, s.project, s.group_name
    FROM json_to_recordset(locked($1)) AS r (id text, owner_agent_id text, lease_gen bigint)
    JOIN sandboxes AS s USING (id),
    LATERAL (SELECT bool_or(h.move) AS moves, bool_or(is_past_deadline(h)) IS TRUE AS overdue,
                    max(h.actor) AS actor
             FROM drain_holds AS h WHERE h.agent_id = r.owner_agent_id) AS hold
    WHERE NOT has_ended(s.status) AND s.status <> 'stopping' AND s.holder IS NOT NULL
      AND (hold.overdue OR (hold.moves AND s.on_host_loss = 'replace'))
), in_turn AS MATERIALIZED (
    SELECT id FROM request WHERE overdue OR group_name IS NULL
    UNION
    SELECT next_to_move(project, group_name, array_agg(id))
    FROM request WHERE group_name IS NOT NULL
    GROUP BY project, group_name HAVING NOT bool_or(overdue)
)
UPDATE sandboxes AS s
SET status = 'stopping',
    moving = r.moves AND s.on_host_loss = 'replace',
    cause = CASE WHEN r.overdue THEN 'drain_deadline' ELSE 'drain_move' END,
    detail = NULL, actor = r.actor
FROM request AS r
WHERE s.id = r.id
  AND s.owner_agent_id = r.owner_agent_id
  AND s.lease_gen <= r.lease_gen
  AND r.id IN (SELECT id FROM in_turn)
RETURNING s.id, NULL, NULL
