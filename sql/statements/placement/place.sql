-- Places new sandboxes on the hosts that the scheduler chose, rechecking each under its lease lock, and
-- then against its group and its project's quota, with the running totals of this batch. Items that name
-- no host, which come in batches of their own, are queued. No row means that the id exists or a check
-- failed.
-- Each step that stores these wide rows costs as much as a lookup by index, so only one CTE does.
WITH request AS (
    SELECT r.*, project_for(r.project, r.all_projects) AS owner,
           sum(r.cpu) OVER so_far AS all_cpu, sum(r.memory_mb) OVER so_far AS all_memory_mb,
           sum(r.disk_mb) OVER so_far AS all_disk_mb,
           needed_features(r.features, r.disk_mb, r.implied_features) AS needed,
           count(*) OVER so_far AS nth, sum_resources(r.resources) OVER so_far AS all_resources
    FROM json_to_recordset(locked($1)) AS r (
        id text, agent_id text, "group" text, spread text, project text, all_projects boolean,
        actor text, request_digest text,
        restart text, stop_grace_seconds numeric,
        awaited boolean, template text, cpu numeric, memory_mb bigint, default_cpu boolean,
        replace_when text,
        default_memory boolean, resources jsonb, region text, labels jsonb, stream_memory boolean,
        command jsonb, env jsonb, ttl_seconds numeric, persistent boolean, on_host_loss text,
        grace_seconds numeric, metadata jsonb, ports jsonb, disk_mb bigint, default_disk boolean, features jsonb,
        implied_features jsonb, newer_field text,
        keep_files_seconds numeric, queue_seconds numeric, priority integer)
    WHERE NOT EXISTS (SELECT FROM sandboxes AS s WHERE s.id = r.id OFFSET 0)
    WINDOW so_far AS (PARTITION BY r.agent_id ROWS UNBOUNDED PRECEDING)
), housed AS MATERIALIZED (
    SELECT coalesce(l.holder, '') AS holder,
           next_generation(coalesce(l.lease_gen, 0)) + r.nth - 1 AS generation, r.*
    FROM request AS r
    LEFT JOIN agents AS a ON a.id = r.agent_id
    LEFT JOIN agent_leases AS l USING (agent_id)
    WHERE (r.agent_id IS NULL OR (
          host_suits(a, l, r.region, r.labels, r.template, r.stream_memory,
                     policy_for_host(r.on_host_loss, r.replace_when), r.needed)
          AND host_has_room(a, r.all_cpu, r.all_memory_mb, r.nth,
                            CASE WHEN r.resources IS NOT NULL THEN r.all_resources END)
          AND (r.disk_mb IS NULL OR host_has_disk(a, r.all_disk_mb))))
      AND has_quota_lock(r.owner)
      -- Sizes that came from the scheduler's copy of the templates must still be the template's.
      AND (r.template IS NULL OR (
          SELECT (r.default_cpu IS NULL OR r.cpu = coalesce(max(t.cpu), default_cpu()))
             AND (r.default_memory IS NULL
                  OR r.memory_mb = coalesce(max(t.memory_mb), default_memory_mb()))
             AND (r.default_disk IS NULL OR r.disk_mb IS NOT DISTINCT FROM max(t.disk_mb))
          FROM templates AS t WHERE t.name = r.template))
), too_close AS MATERIALIZED (
    SELECT unnest(not_apart(owner, "group", array_agg(id), array_agg(agent_id), array_agg(spread))) AS id
    FROM housed WHERE spread IS NOT NULL AND agent_id IS NOT NULL GROUP BY owner, "group"
), over_quota AS MATERIALIZED (
    SELECT unnest(beyond_quota(owner, bool_or(agent_id IS NULL), array_agg(id), array_agg(cpu),
                               array_agg(memory_mb), array_agg(disk_mb), array_agg(resources))) AS id
    FROM housed
    WHERE EXISTS (SELECT FROM projects AS p
                  WHERE p.name = ANY ($5 || project_for(NULL, true)) AND has_limits(p))
    GROUP BY owner
), placed AS (
    INSERT INTO sandboxes AS s (
        id, status, owner_agent_id, holder, lease_gen, fencing_token, project, template, cpu, memory_mb,
        group_name, spread,
        ports, resources, region, labels, stream_memory, command, env, ttl_seconds, persistent, on_host_loss,
        grace_seconds, metadata, disk_mb, features, keep_files_seconds, queue_seconds, priority,
        restart, stop_grace_seconds,
        implied_features, request_digest, request_bytes, claim_by, cause, actor, replace_when)
    SELECT id, CASE WHEN agent_id IS NULL THEN 'queued' ELSE 'creating' END, agent_id, holder, generation,
           CASE WHEN agent_id IS NULL THEN 0 ELSE generation END, owner,
           template, cpu, memory_mb,
           "group", spread,
           ports, resources, region, labels, stream_memory, command, env,
           ttl_seconds, persistent IS TRUE, on_host_loss,
           coalesce(grace_seconds, (SELECT default_grace_seconds())), metadata, disk_mb, features,
           keep_files_seconds, queue_seconds, priority,
           restart, stop_grace_seconds, implied_features, request_digest,
           request_bytes(command, env, metadata, labels),
           -- With a claim_by, however late, find_due.sql sees it if its host drops a feature.
           CASE WHEN awaited THEN statement_timestamp() + timing('claim_timeout')
                WHEN needed IS NOT NULL THEN 'infinity' END,
           CASE WHEN agent_id IS NULL THEN 'queued' ELSE 'placed' END, actor,
           nullif(replace_when, 'frozen')
    FROM (SELECT r.*, bar_older_controllers(r.features, r.disk_mb),
                 CASE WHEN r.newer_field IS NOT NULL THEN require_logic_version(8, r.newer_field) END,
                 CASE WHEN r.agent_id IS NULL THEN require_logic_version(8, 'queue_seconds') END
          FROM housed AS r WHERE r.id NOT IN (TABLE too_close UNION ALL TABLE over_quota)) AS admitted
    ORDER BY id
    ON CONFLICT (id) DO NOTHING
    RETURNING s.id, s.owner_agent_id, s.lease_gen, sandbox_document(s) AS document
), stamped AS (
    UPDATE agent_leases AS l SET lease_gen = latest.generation, changed_xid = pg_current_xact_id()
    FROM (SELECT owner_agent_id, max(lease_gen) AS generation FROM placed GROUP BY 1) AS latest
    WHERE l.agent_id = latest.owner_agent_id
)
SELECT id, NULL, document FROM placed
