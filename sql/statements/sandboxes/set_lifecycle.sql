-- Changes a sandbox's lifetime. A TTL counts from the start of the copy, and a TTL alone also ends
-- `persistent`. No row means that the sandbox has ended, or is another project's.
--
-- The host enforces the lifetime, so the change is not true until the host has it. A host that can say so
-- is to be asked ('to_confirm'); any other must at least be in touch. Nobody need be asked if there is
-- no copy, or if the new lifetime is over already, which amounts to a delete.
UPDATE sandboxes AS s
SET ttl_seconds = coalesce(
        r.ttl_seconds,
        r.expires_in_seconds + greatest(
            0, round(extract(epoch FROM statement_timestamp() - s.started_at), 3)),
        CASE WHEN r.persistent IS NOT TRUE THEN s.ttl_seconds END),
    persistent = r.persistent IS TRUE, actor = r.actor
FROM json_to_recordset(locked($1)) AS r (id text, project text, all_projects boolean, actor text,
                                         ttl_seconds numeric, expires_in_seconds numeric,
                                         persistent boolean)
JOIN sandboxes AS seen USING (id)
WHERE s.id = r.id
  AND s.owner_agent_id IS NOT DISTINCT FROM seen.owner_agent_id
  AND s.lease_gen <= seen.lease_gen
  AND may_see(r.project, r.all_projects, s)
  AND NOT has_ended(s.status)
RETURNING s.id, CASE
    WHEN s.holder IS NULL OR s.status = 'queued' THEN NULL
    WHEN NOT s.persistent
         AND s.started_at + s.ttl_seconds * interval '1 second' <= statement_timestamp() THEN NULL
    WHEN (SELECT a.features ? 'confirm' FROM agents AS a WHERE a.id = s.owner_agent_id) THEN 'to_confirm'
    WHEN NOT is_in_touch(s) THEN 'not_confirmed'
END, lifecycle_document(s)
