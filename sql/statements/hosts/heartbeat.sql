-- Replaces the offer of a fresh host, fenced or not. What the host uses beyond the sandboxes that
-- it manages is kept apart from the reservations, so a late heartbeat cannot undo one. No row means
-- that the host must first pass admit_heartbeat.sql.
UPDATE agents AS a
SET heartbeat_at = statement_timestamp(), heartbeat_clock_ms = (SELECT fleet_clock_ms()),
    region = r.region,
    cpu_total = r.cpu_total,
    memory_mb_total = r.memory_mb_total,
    disk_mb_total = coalesce(r.disk_mb_total, 0),
    net_slots_total = coalesce(r.net_slots_total, 16384),
    cpu_unaccounted = greatest(0, r.cpu_used - coalesce(r.cpu_managed, own.cpu)),
    memory_mb_unaccounted =
        greatest(0, r.memory_mb_used - coalesce(r.memory_mb_managed, own.memory_mb)),
    disk_mb_unaccounted = greatest(0, r.disk_mb_used - coalesce(r.disk_mb_managed, own.disk_mb)),
    net_slots_unaccounted =
        greatest(0, r.net_slots_used - coalesce(r.net_slots_managed, own.net_slots)),
    -- A host without a lease or a work list calls none of its sandboxes managed, so it cannot tell.
    -- Disk is left out, since kept files are not work.
    has_unmanaged_work = CASE
        WHEN (r.cpu_used > coalesce(r.cpu_managed, own.cpu)
              OR r.memory_mb_used > coalesce(r.memory_mb_managed, own.memory_mb)
              OR r.net_slots_used > coalesce(r.net_slots_managed, own.net_slots)) IS NOT TRUE THEN false
        WHEN a.has_unmanaged_work OR a.net_slots_reserved = 0 THEN true
        WHEN greatest(r.cpu_managed, r.memory_mb_managed, r.net_slots_managed) = 0 THEN false
        ELSE (SELECT l.holder = r.holder AND is_live(l)
              FROM agent_leases AS l WHERE l.agent_id = a.id) IS TRUE END,
    resources = coalesce(r.resources, '{}'),
    shrank_at = CASE WHEN r.cpu_total < a.cpu_total OR r.memory_mb_total < a.memory_mb_total
                          OR coalesce(r.net_slots_total, 16384) < a.net_slots_total
                          OR (a.resources <> coalesce(r.resources, '{}')
                              AND NOT resources_fit(a.resources, '{}', r.resources))
                     THEN statement_timestamp() ELSE a.shrank_at END,
    disk_shrank_at = CASE WHEN coalesce(r.disk_mb_total, 0) < a.disk_mb_total
                          THEN statement_timestamp() ELSE a.disk_shrank_at END,
    -- An unchanged list keeps its stored value, so that a long one is not toasted anew each time.
    labels = CASE WHEN a.labels = r.labels THEN a.labels ELSE coalesce(r.labels, '{}') END,
    artifacts = CASE WHEN a.artifacts = r.artifacts THEN a.artifacts
                     ELSE coalesce(r.artifacts, '[]') END,
    stream_memory = r.stream_memory IS TRUE,
    can_freeze = r.can_freeze IS TRUE,
    cannot_start = r.cannot_start, template_faults = r.template_faults, features = r.features,
    changed_xid = pg_current_xact_id()
FROM json_to_recordset(locked($1)) AS r (
        agent_id text, holder text, region text,
        cpu_total numeric, cpu_used numeric, cpu_managed numeric,
        memory_mb_total bigint, memory_mb_used bigint, memory_mb_managed bigint,
        disk_mb_total bigint, disk_mb_used bigint, disk_mb_managed bigint,
        net_slots_total bigint, net_slots_used bigint, net_slots_managed bigint,
        resources jsonb, labels jsonb, artifacts jsonb, stream_memory boolean, can_freeze boolean,
        cannot_start text, template_faults jsonb, features jsonb),
    LATERAL (
        SELECT coalesce(sum(s.cpu), 0) AS cpu, coalesce(sum(s.memory_mb), 0) AS memory_mb,
               coalesce(sum(s.disk_mb), 0) AS disk_mb, count(*) AS net_slots
        FROM sandboxes AS s
        WHERE ((r.cpu_used > 0 AND r.cpu_managed IS NULL)
               OR (r.memory_mb_used > 0 AND r.memory_mb_managed IS NULL)
               OR (r.disk_mb_used > 0 AND r.disk_mb_managed IS NULL)
               OR (r.net_slots_used > 0 AND r.net_slots_managed IS NULL))
          AND s.owner_agent_id = r.agent_id AND s.holder = r.holder
          AND NOT has_ended(s.status) AND s.status IN ('running', 'paused')) AS own
WHERE a.id = r.agent_id
  AND a.holder = r.holder
  AND is_fresh(a, (SELECT timing('stale_after')))
RETURNING a.id, NULL, format(
    '{"draining":%s,"fenced":%s,"interval_ms":%s}', a.draining::text,
    (SELECT NOT (is_live(l) AND l.holder = r.holder)
     FROM agent_leases AS l WHERE l.agent_id = a.id)::text,
    (SELECT timing_ms('renew_interval')))
