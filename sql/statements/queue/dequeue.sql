-- Places queued sandboxes on the hosts that the scheduler chose, with the same checks as place.sql.
-- Answers 'not_applied' for one that is no longer queued. No row means that a check failed.
WITH request AS MATERIALIZED (
    SELECT r.*, s AS sandbox, s.project, s.cpu, s.memory_mb, s.disk_mb, s.resources,
           count(*) OVER so_far AS nth, max(r.lease_gen) OVER (PARTITION BY r.agent_id) AS highest,
           sum(s.cpu) OVER so_far AS all_cpu, sum(s.memory_mb) OVER so_far AS all_memory_mb,
           sum(s.disk_mb) OVER so_far AS all_disk_mb,
           sum_resources(s.resources) OVER so_far AS all_resources
    FROM json_to_recordset(locked($1)) AS r (id text, agent_id text, lease_gen bigint)
    JOIN sandboxes AS s USING (id)
    WHERE s.status = 'queued' AND s.lease_gen = r.lease_gen
    WINDOW so_far AS (PARTITION BY r.agent_id ROWS UNBOUNDED PRECEDING)
), housed AS MATERIALIZED (
    SELECT r.id, r.agent_id, r.lease_gen, r.project, r.cpu, r.memory_mb, r.disk_mb, r.resources,
           (r.sandbox).group_name, (r.sandbox).spread,
           l.holder, next_generation(greatest(l.lease_gen, r.highest)) + r.nth - 1 AS generation
    FROM request AS r
    JOIN agents AS a ON a.id = r.agent_id
    JOIN agent_leases AS l USING (agent_id)
    WHERE host_suits(a, l, r.sandbox)
      AND host_has_room(a, r.all_cpu, r.all_memory_mb, r.nth,
                        CASE WHEN r.resources IS NOT NULL THEN r.all_resources END)
      AND (r.disk_mb IS NULL OR host_has_disk(a, r.all_disk_mb))
      AND has_quota_lock(r.project) AND queued_until(r.sandbox) > statement_timestamp()
), too_close AS MATERIALIZED (
    SELECT unnest(not_apart(project, group_name, array_agg(id), array_agg(agent_id),
                            array_agg(spread))) AS id
    FROM housed WHERE spread IS NOT NULL GROUP BY project, group_name
), over_quota AS MATERIALIZED (
    SELECT unnest(beyond_quota(project, false, array_agg(id), array_agg(cpu), array_agg(memory_mb),
                               array_agg(disk_mb), array_agg(resources))) AS id
    FROM housed GROUP BY project
), placed AS (
    UPDATE sandboxes AS s
    SET status = 'creating', owner_agent_id = r.agent_id, holder = r.holder,
        lease_gen = r.generation, fencing_token = r.generation,
        claim_by = statement_timestamp() + timing('claim_timeout'),
        dequeued_at = statement_timestamp(), cause = 'placed', actor = NULL
    FROM housed AS r
    WHERE s.id = r.id
      AND s.owner_agent_id IS NULL
      AND s.lease_gen <= r.lease_gen
      AND r.id NOT IN (TABLE too_close UNION ALL TABLE over_quota)
    RETURNING s.id, r.agent_id, r.generation
), stamped AS (
    UPDATE agent_leases AS l SET lease_gen = latest.generation, changed_xid = pg_current_xact_id()
    FROM (SELECT agent_id, max(generation) AS generation FROM placed GROUP BY agent_id) AS latest
    WHERE l.agent_id = latest.agent_id
)
SELECT id, NULL, NULL FROM placed
UNION ALL
SELECT id, 'not_applied', NULL FROM unnest($4::text[]) AS id WHERE id NOT IN (SELECT id FROM request)
