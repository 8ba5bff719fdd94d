-- Changes a sandbox's lifetime. A TTL alone also ends `persistent`. No row means that it has ended,
-- or is another project's.
UPDATE sandboxes AS s
SET ttl_seconds = coalesce(r.ttl_seconds, CASE WHEN r.persistent IS NOT TRUE THEN s.ttl_seconds END),
    persistent = r.persistent IS TRUE, actor = r.actor
FROM json_to_recordset(locked($1)) AS r (id text, project text, all_projects boolean, actor text,
                                         ttl_seconds numeric, persistent boolean)
JOIN sandboxes AS seen USING (id)
WHERE s.id = r.id
  AND s.owner_agent_id = seen.owner_agent_id
  AND s.lease_gen <= seen.lease_gen
  AND may_see(r.project, r.all_projects, s)
  AND NOT has_ended(s.status)
RETURNING s.id, NULL, lifecycle_document(s)
