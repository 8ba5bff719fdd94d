-- A host's write to a sandbox. It lands only from the owner, under a live lease, with a generation
-- of the current term that is no older than the row's. No row is normal: explain_status.sql says why.
-- A copy that a drain had stopped leaves a sandbox that waits for a host, with no holder; unless
-- its TTL ran out meanwhile, which ends the sandbox.
-- The write that ends a sandbox also records the files that its host keeps; a repeat of it does not.
WITH written AS (
    UPDATE sandboxes AS s
    SET status = CASE WHEN s.moving AND (s.status, r.status) = ('stopping', 'deleted')
                           AND NOT expired THEN 'lost'
                      ELSE r.status END,
        holder = CASE WHEN s.moving AND (s.status, r.status) = ('stopping', 'deleted')
                           AND NOT expired THEN NULL
                      ELSE s.holder END,
        lease_gen = greatest(s.lease_gen, r.lease_gen),
        moving = s.moving AND (s.status = 'stopping' OR s.status = r.status) AND NOT expired,
        exit_code = CASE WHEN NOT s.moving THEN coalesce(s.exit_code, r.exit_code) END,
        detail = CASE WHEN s.status = r.status THEN coalesce(s.detail, r.detail) ELSE r.detail END,
        cause = CASE WHEN s.status = r.status THEN s.cause ELSE 'host' END,
        actor = NULL,
        endpoints = CASE WHEN s.ports IS NOT NULL THEN coalesce(r.endpoints, s.endpoints) END,
        accepting = CASE WHEN s.ports IS NOT NULL THEN coalesce(r.accepting, s.accepting) END,
        exits = greatest(s.exits, r.exits), restarts = greatest(s.restarts, r.restarts),
        last_exit = CASE WHEN r.exits > coalesce(s.exits, 0) THEN jsonb_strip_nulls(jsonb_build_object(
            'exit_code', r.last_exit_code, 'reason', r.last_exit_reason,
            'at', statement_timestamp())) ELSE s.last_exit END,
        restarted_at = CASE WHEN r.restarts > coalesce(s.restarts, 0) THEN statement_timestamp()
                            ELSE s.restarted_at END,
        started_at = coalesce(s.started_at, CASE
            WHEN r.status IN ('running', 'paused') OR (s.status, r.status) = ('starting', 'deleted')
            THEN greatest(s.placed_at, statement_timestamp()
                                       - coalesce(r.running_ms, 0) * interval '1 millisecond') END),
        host_faults = CASE WHEN r.status = 'running' THEN 0 ELSE s.host_faults END,
        end_reason = CASE WHEN (has_ended(r.status) AND s.status NOT IN (r.status, 'stopping'))
                               OR (s.moving AND expired)
                          THEN r.end_reason ELSE s.end_reason END,
        boot_ms = coalesce(s.boot_ms, CASE WHEN r.status = 'running'
            THEN greatest(0, epoch_ms(statement_timestamp()) - epoch_ms(s.placed_at)) END)
    FROM json_to_recordset(locked($1)) AS r (id text, agent_id text, holder text, status text,
                                             lease_gen bigint, fencing_token bigint,
                                             exit_code integer, detail text, fault text,
                                             endpoints jsonb, accepting boolean,
                                             end_reason text, running_ms bigint,
                                             exits integer, restarts integer,
                                             last_exit_code integer, last_exit_reason text,
                                             files_kept_ms bigint)
    JOIN agent_leases AS l USING (agent_id),
    LATERAL (SELECT (r.status = 'deleted' AND r.end_reason = 'ttl') IS TRUE) AS ttl (expired)
    WHERE s.id = r.id
      AND s.owner_agent_id = r.agent_id AND is_copy_of(s, r.holder, r.fencing_token)
      AND s.lease_gen <= r.lease_gen
      AND lease_objection(l, r.holder, r.lease_gen) IS NULL
      AND NOT is_unclaimable(s)
      AND (s.status = r.status OR EXISTS (
          SELECT FROM transitions AS t
          WHERE t.from_status = s.status AND t.to_status = r.status AND t.made_by = 'host'))
    RETURNING s.id, s.owner_agent_id,
              r.fault = 'host' AND s.status = 'failed' AND s.started_at IS NULL AS at_fault,
              s.fencing_token, s.disk_mb, s.restarted_at = statement_timestamp() AS restarted,
              CASE WHEN s.ended_xid = pg_current_xact_id() AND s.keep_files_seconds IS NOT NULL
                        AND r.files_kept_ms IS NOT NULL
                   THEN least(r.files_kept_ms, 1000 * s.keep_files_seconds) END AS kept_ms
), kept AS (
    INSERT INTO kept_files (sandbox_id, fencing_token, agent_id, disk_mb, kept_until)
    SELECT id, fencing_token, owner_agent_id, disk_mb,
           statement_timestamp() + kept_ms * interval '1 millisecond'
    FROM written WHERE kept_ms IS NOT NULL
    ON CONFLICT DO NOTHING
), penalised AS (
    UPDATE agents AS a SET penalised_until = penalty_end()
    WHERE a.id = ANY (ARRAY(SELECT owner_agent_id FROM written WHERE at_fault))
)
SELECT id, NULL, CASE WHEN restarted THEN '{"applied":true,"restarted":true}' ELSE '{"applied":true}' END
FROM written
