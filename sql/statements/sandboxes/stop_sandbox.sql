-- A client's DELETE. A sandbox that has no copy ends at once; any other is left for its host to
-- stop. No row means that it is stopping or has ended already, or is another project's.
UPDATE sandboxes AS s
SET status = CASE WHEN s.status IN ('queued', 'creating') OR s.holder IS NULL THEN 'deleted'
                  ELSE 'stopping' END,
    moving = false, detail = NULL, cause = 'client', actor = r.actor
FROM json_to_recordset(locked($1)) AS r (id text, project text, all_projects boolean, actor text)
JOIN sandboxes AS seen USING (id)
WHERE s.id = r.id
  AND s.owner_agent_id IS NOT DISTINCT FROM seen.owner_agent_id
  AND s.lease_gen <= seen.lease_gen
  AND may_see(r.project, r.all_projects, s)
  AND NOT has_ended(s.status) AND (s.status <> 'stopping' OR s.moving)
RETURNING s.id, NULL, NULL
