-- Places a sandbox again, on the host that the scheduler chose. With both hosts' leases locked, it
-- rechecks the reason to move and the new host. No row means that one of them no longer holds.
WITH request AS MATERIALIZED (
    SELECT r.*, s AS sandbox, s.holder,
           cause_to_move(s, owner, owner_lease) AS cause,
           -- A host's new holder may take over the room that the sandbox already has there.
           s.owner_agent_id <> r.agent_id AS needs_room, s.cpu, s.memory_mb, s.disk_mb, s.resources
    FROM json_to_recordset(locked($1)) AS r (id text, agent_id text, owner_agent_id text,
                                             lease_gen bigint)
    JOIN sandboxes AS s USING (id)
    JOIN agents AS owner ON owner.id = s.owner_agent_id
    JOIN agent_leases AS owner_lease ON owner_lease.agent_id = s.owner_agent_id
), totalled AS MATERIALIZED (
    SELECT r.*, count(*) OVER so_far AS nth, max(r.lease_gen) OVER same_host AS highest,
           coalesce(sum(r.cpu) FILTER (WHERE needs_room) OVER so_far, 0) AS all_cpu,
           coalesce(sum(r.memory_mb) FILTER (WHERE needs_room) OVER so_far, 0) AS all_memory_mb,
           coalesce(sum(r.disk_mb) FILTER (WHERE needs_room) OVER so_far, 0) AS all_disk_mb,
           count(*) FILTER (WHERE needs_room) OVER so_far AS all_net_slots,
           sum_resources(r.resources) FILTER (WHERE needs_room) OVER so_far AS all_resources
    FROM request AS r
    WHERE r.cause IS NOT NULL
    WINDOW same_host AS (PARTITION BY r.agent_id),
           so_far AS (PARTITION BY r.agent_id ROWS UNBOUNDED PRECEDING)
), admitted AS MATERIALIZED (
    SELECT r.id, r.agent_id, r.owner_agent_id, r.lease_gen, r.cause, l.holder,
           (r.sandbox).project, (r.sandbox).group_name, (r.sandbox).spread, r.needs_room,
           next_generation(greatest(l.lease_gen, r.highest)) + r.nth - 1 AS generation
    FROM totalled AS r
    JOIN agents AS a ON a.id = r.agent_id
    JOIN agent_leases AS l USING (agent_id)
    WHERE host_suits(a, l, r.sandbox)
      AND host_has_room(a, r.all_cpu, r.all_memory_mb, r.all_net_slots, r.all_resources)
      AND (r.disk_mb IS NULL OR host_has_disk(a, r.all_disk_mb))
      AND (r.needs_room OR r.holder IS DISTINCT FROM l.holder)
), too_close AS MATERIALIZED (
    SELECT unnest(not_apart(project, group_name, array_agg(id), array_agg(agent_id),
                            array_agg(spread))) AS id
    FROM admitted WHERE spread IS NOT NULL AND needs_room GROUP BY project, group_name
), moved AS (
    UPDATE sandboxes AS s
    SET status = 'creating', owner_agent_id = r.agent_id, holder = r.holder,
        lease_gen = r.generation, fencing_token = r.generation,
        moving = s.moving OR s.status <> 'creating', moves = s.moves + 1, adopted = false,
        claim_by = CASE WHEN isfinite(s.claim_by) OR s.status <> 'creating' THEN
            statement_timestamp() + timing('claim_timeout')
                * CASE WHEN s.status = 'creating' THEN 2 ^ least(s.moves + 1, 6) ELSE 1 END
            ELSE s.claim_by END,
        placed_at = statement_timestamp(), started_at = NULL, boot_ms = NULL, exit_code = NULL,
        exits = NULL, last_exit = NULL, restarts = NULL, restarted_at = NULL,
        detail = NULL, cause = r.cause, actor = NULL
    FROM admitted AS r
    WHERE s.id = r.id
      AND s.owner_agent_id = r.owner_agent_id
      AND s.lease_gen <= r.lease_gen
      AND r.id NOT IN (TABLE too_close)
    RETURNING s.id, r.agent_id, r.owner_agent_id AS old_owner, r.cause, r.generation,
              sandbox_bytes(s) AS bytes
), stamped AS (
    UPDATE agent_leases AS l SET lease_gen = latest.generation
    FROM (SELECT agent_id, max(generation) AS generation FROM moved GROUP BY agent_id) AS latest
    WHERE l.agent_id = latest.agent_id
), penalised AS (
    -- A large sandbox may have been kept back from the host's list, so its timeout proves nothing.
    UPDATE agents AS a SET penalised_until = penalty_end()
    WHERE a.id = ANY (ARRAY(SELECT old_owner FROM moved WHERE cause = 'claim_timeout' AND bytes <= 4096))
)
SELECT id, NULL, NULL FROM moved
