-- Makes an orphan a running sandbox. It keeps its fencing token, and may supersede a failed row with
-- the same one, or any row with a lower one. A copy that has none is given one, and supersedes no row.
-- Nothing supersedes a `confirmed` sandbox whose own copy may be running.
--
-- A new row is in the project that the operator names, or else in the default one, and gets what
-- restored_request allows of the host's description. A row that is superseded keeps its project and
-- request, and takes only the copy's start and lifetime.
WITH request AS MATERIALIZED (
    SELECT r.actor, o.agent_id, o.sandbox_id, o.holder, o.fencing_token, o.cpu, o.memory_mb, o.disk_mb,
           o.first_seen_at, s.owner_agent_id, s.lease_gen, said.started_at, said.created_at,
           project_for(r.project, true) AS project,
           restored_request(o, project_for(r.project, true)) AS restored,
           next_generation(max(greatest(l.lease_gen, s.lease_gen, o.fencing_token))
                           OVER (PARTITION BY o.agent_id))
               + row_number() OVER (PARTITION BY o.agent_id) - 1 AS generation,
           CASE WHEN o.stop_requested THEN 'stop_requested'
                WHEN o.holder <> l.holder OR NOT is_live(l) THEN 'lease_expired'
                WHEN needs_confirmation(s, owner_lease) THEN 'id_conflict'
                WHEN said.project <> s.project THEN 'id_conflict' -- the id was used again
                -- Its host would thaw a copy that has been replaced.
                WHEN is_described(o) AND o.fencing_token < newest.fencing_token THEN 'id_conflict'
                WHEN r.project <> coalesce(s.project, said.project) THEN 'project_differs'
                WHEN s.id IS NULL OR s.fencing_token < o.fencing_token
                     OR (s.fencing_token = o.fencing_token AND s.status = 'failed') THEN NULL
                ELSE 'id_conflict' END AS refusal
    FROM json_to_recordset(locked($1)) AS r (agent_id text, id text, actor text, project text)
    JOIN orphans AS o ON (o.agent_id, o.sandbox_id) = (r.agent_id, r.id)
    JOIN agent_leases AS l ON l.agent_id = r.agent_id
    LEFT JOIN LATERAL (SELECT o.project, o.started_at, o.created_at WHERE is_described(o)) AS said ON true
    LEFT JOIN sandboxes AS s ON s.id = r.id
    LEFT JOIN agent_leases AS owner_lease ON owner_lease.agent_id = s.owner_agent_id,
    LATERAL (SELECT max(fencing_token) AS fencing_token FROM orphans
             WHERE sandbox_id = r.id AND NOT stop_requested) AS newest
), adopted AS MATERIALIZED (
    SELECT r.*, q.*, CASE WHEN r.lease_gen IS NULL THEN bar_older_controllers(q.features, NULL) END AS barred,
           CASE WHEN r.lease_gen IS NULL AND q.newer_field IS NOT NULL
                THEN require_logic_version(8, q.newer_field) END AS required
    FROM request AS r, jsonb_to_record(r.restored) AS q (
        template text, resources jsonb, region text, labels jsonb, "group" text, spread text,
        features jsonb, stream_memory boolean, command jsonb, env jsonb, ports jsonb, restart text,
        stop_grace_seconds numeric, ttl_seconds numeric, keep_files_seconds numeric, persistent boolean,
        on_host_loss text, replace_when text, grace_seconds numeric, metadata jsonb,
        queue_seconds numeric, priority integer, implied_features jsonb, newer_field text,
        request_digest text)
    WHERE refusal IS NULL
), stamped AS (
    UPDATE agent_leases AS l SET lease_gen = latest.generation
    FROM (SELECT agent_id, max(generation) AS generation FROM adopted GROUP BY agent_id) AS latest
    WHERE l.agent_id = latest.agent_id
), inserted AS (
    INSERT INTO sandboxes (
        id, status, owner_agent_id, holder, lease_gen, fencing_token, project, cpu, memory_mb, disk_mb,
        template, resources, region, labels, group_name, spread, features, stream_memory, command, env,
        ports, restart, stop_grace_seconds, ttl_seconds, keep_files_seconds, persistent, on_host_loss,
        replace_when, grace_seconds, metadata, queue_seconds, priority, implied_features, request_bytes,
        request_digest, adopted, created_at, placed_at, started_at, cause, actor)
    SELECT sandbox_id, 'running', agent_id, holder, generation, coalesce(fencing_token, generation),
           project, cpu, memory_mb, disk_mb,
           template, resources, region, labels, "group", spread, features, stream_memory, command, env,
           ports, restart, stop_grace_seconds, ttl_seconds, keep_files_seconds, persistent IS TRUE,
           coalesce(on_host_loss, 'keep'), nullif(replace_when, 'frozen'),
           coalesce(grace_seconds, default_grace_seconds()), metadata, queue_seconds,
           priority, implied_features, request_bytes(command, env, metadata, labels),
           request_digest, true, least(created_at, started_at, statement_timestamp()),
           coalesce(started_at, statement_timestamp()), coalesce(started_at, first_seen_at), 'adopted', actor
    FROM adopted WHERE lease_gen IS NULL ORDER BY sandbox_id
), superseded AS (
    UPDATE sandboxes AS s
    SET status = 'running', owner_agent_id = r.agent_id, holder = r.holder,
        lease_gen = r.generation, fencing_token = r.fencing_token, adopted = true, moving = false,
        started_at = coalesce(r.started_at, s.started_at, r.first_seen_at),
        placed_at = CASE WHEN s.fencing_token < r.fencing_token THEN greatest(s.placed_at, r.started_at)
                         ELSE s.placed_at END,
        ttl_seconds = coalesce(r.ttl_seconds, s.ttl_seconds),
        persistent = coalesce(r.persistent, s.persistent), exit_code = NULL, detail = NULL,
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
