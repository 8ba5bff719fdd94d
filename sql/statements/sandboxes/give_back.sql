-- A host reports that a copy failed by the host's own fault, before anything of it ran. The sandbox
-- then has no copy, and waits with no holder for the next tick to place it elsewhere. The write is
-- fenced like any other, and must name the copy. No row means that write_status.sql takes the report
-- instead, as when three hosts have given the sandbox back already.
WITH given_back AS (
    UPDATE sandboxes AS s
    SET status = 'creating', holder = NULL, lease_gen = r.lease_gen, host_faults = s.host_faults + 1,
        -- One that had been placed again before is a replacement, which waits for room.
        moving = s.on_host_loss = 'replace' AND s.moves > s.host_faults,
        detail = r.detail, cause = 'host_fault', actor = NULL
    FROM json_to_recordset(locked($1)) AS r (id text, agent_id text, holder text, status text,
                                             lease_gen bigint, fencing_token bigint, detail text)
    JOIN agent_leases AS l USING (agent_id)
    WHERE s.id = r.id
      AND s.owner_agent_id = r.agent_id AND s.holder = r.holder AND s.fencing_token = r.fencing_token
      AND s.lease_gen <= r.lease_gen
      AND lease_objection(l, r.holder, r.lease_gen) IS NULL
      AND r.status = 'failed' AND s.status = 'starting' AND s.started_at IS NULL AND s.host_faults < 3
    RETURNING s.id, s.owner_agent_id
), penalised AS (
    UPDATE agents AS a SET penalised_until = penalty_end()
    WHERE a.id = ANY (ARRAY(SELECT owner_agent_id FROM given_back))
)
SELECT id, NULL, '{"applied":true}' FROM given_back
