-- Makes an orphan a running sandbox. It keeps its fencing token, and may supersede a failed row with
-- the same one, or any row with a lower one. A copy that has none is given one, and supersedes no row.
-- Nothing supersedes a `confirmed` sandbox whose own copy may be running.
WITH request AS MATERIALIZED (
    SELECT r.actor, o.*, s.owner_agent_id, s.lease_gen,
           next_generation(max(greatest(l.lease_gen, s.lease_gen, o.fencing_token))
                           OVER (PARTITION BY o.agent_id))
               + row_number() OVER (PARTITION BY o.agent_id) - 1 AS generation,
           CASE WHEN o.stop_requested THEN 'stop_requested'
                WHEN o.holder <> l.holder OR NOT is_live(l) THEN 'lease_expired'
                WHEN needs_confirmation(s, owner_lease) THEN 'id_conflict'
                WHEN s.id IS NULL OR s.fencing_token < o.fencing_token
                     OR (s.fencing_token = o.fencing_token AND s.status = 'failed') THEN NULL
                ELSE 'id_conflict' END AS refusal
    FROM json_to_recordset(locked($1)) AS r (agent_id text, id text, actor text)
    JOIN orphans AS o ON (o.agent_id, o.sandbox_id) = (r.agent_id, r.id)
    JOIN agent_leases AS l ON l.agent_id = r.agent_id
    LEFT JOIN sandboxes AS s ON s.id = r.id
    LEFT JOIN agent_leases AS owner_lease ON owner_lease.agent_id = s.owner_agent_id
), adopted AS MATERIALIZED (
    SELECT * FROM request WHERE refusal IS NULL
), stamped AS (
    UPDATE agent_leases AS l SET lease_gen = latest.generation
    FROM (SELECT agent_id, max(generation) AS generation FROM adopted GROUP BY agent_id) AS latest
    WHERE l.agent_id = latest.agent_id
), inserted AS (
    INSERT INTO sandboxes (id, status, owner_agent_id, holder, lease_gen, fencing_token, cpu,
                           memory_mb, disk_mb, grace_seconds, adopted, started_at, cause, actor)
    SELECT sandbox_id, 'running', agent_id, holder, generation, coalesce(fencing_token, generation),
           cpu, memory_mb, disk_mb, ($1 -> 0 ->> 'grace_seconds')::numeric, true, first_seen_at,
           'adopted', actor
    FROM adopted WHERE lease_gen IS NULL ORDER BY sandbox_id
), superseded AS (
    UPDATE sandboxes AS s
    SET status = 'running', owner_agent_id = r.agent_id, holder = r.holder,
        lease_gen = r.generation, fencing_token = r.fencing_token, adopted = true, moving = false,
        started_at = coalesce(s.started_at, r.first_seen_at), exit_code = NULL, detail = NULL,
        exits = NULL, last_exit = NULL, restarts = NULL, restarted_at = NULL,
        cause = 'adopted', actor = r.actor
    FROM adopted AS r
    WHERE s.id = r.sandbox_id
      AND s.owner_agent_id IS NOT DISTINCT FROM r.owner_agent_id
      AND s.lease_gen <= r.lease_gen
), claimed AS (
    DELETE FROM orphans AS o USING adopted AS r
    WHERE o.agent_id = r.agent_id AND o.sandbox_id = r.sandbox_id
)
SELECT sandbox_id, refusal, NULL FROM request
