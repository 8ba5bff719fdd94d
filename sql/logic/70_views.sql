-- For people at a psql prompt. The views take their thresholds from the row in fleet, which the
-- running controllers keep up to date. Users build views on these, so a column is only ever added,
-- at the end.

CREATE OR REPLACE VIEW host_standing AS
SELECT a.id, a.region,
       coalesce(host_exclusion(a, l, f.stale_after, NULL, NULL, t.name COLLATE "default", NULL, 'keep',
                               needed_features(NULL, t.disk_mb)),
                CASE WHEN host_has_room(a, coalesce(t.cpu, default_cpu()),
                                        coalesce(t.memory_mb, default_memory_mb()), 1, NULL)
                          AND host_has_disk(a, t.disk_mb)
                     THEN 'eligible' ELSE 'insufficient_capacity' END) AS verdict,
       NOT is_fresh(a, f.stale_after) AS stale, NOT is_live(l) AS fenced, a.draining,
       date_trunc('milliseconds', statement_timestamp() - nullif(a.heartbeat_at, 'epoch'))
           AS heartbeat_age,
       date_trunc('milliseconds', nullif(l.expires_at, 'epoch') - statement_timestamp())
           AS lease_remaining,
       l.ended AS lease_ended_by,
       (SELECT string_agg(h.name, ', ' ORDER BY h.name) FROM drain_holds AS h
        WHERE h.agent_id = a.id) AS holds,
       a.net_slots_reserved AS sandboxes
FROM agents AS a
JOIN agent_leases AS l ON l.agent_id = a.id
CROSS JOIN fleet AS f
LEFT JOIN templates AS t ON t.name = 'base';
COMMENT ON VIEW host_standing IS
    'Each host as stale, fenced and draining, with its verdict on a default request for the template base.';

CREATE OR REPLACE VIEW host_capacity AS
SELECT id, region,
       cpu_total, trim_scale(cpu_reserved) AS cpu_reserved,
       trim_scale(cpu_unaccounted) AS cpu_unaccounted, trim_scale(cpu_total - cpu_used) AS cpu_free,
       memory_mb_total, memory_mb_reserved, memory_mb_unaccounted,
       memory_mb_total - memory_mb_used AS memory_mb_free,
       net_slots_total - net_slots_used AS net_slots_free,
       resources, resources_used,
       disk_mb_total, disk_mb_reserved, disk_mb_unaccounted,
       disk_mb_total - disk_mb_reserved - disk_mb_unaccounted AS disk_mb_free
FROM agents;
COMMENT ON VIEW host_capacity IS
    'What each host offers, has reserved, uses otherwise, and has free.';

CREATE OR REPLACE VIEW sandbox_ownership AS
SELECT s.id, s.project, s.status, s.owner_agent_id, s.lease_gen, s.fencing_token,
       coalesce(s.holder = l.holder AND is_live(l), false) AS owner_may_write,
       s.on_host_loss, s.cpu, s.memory_mb, s.cause, s.detail, s.updated_at, s.disk_mb
FROM sandboxes AS s
JOIN agent_leases AS l ON l.agent_id = s.owner_agent_id
WHERE NOT has_ended(s.status);
COMMENT ON VIEW sandbox_ownership IS
    'Each unfinished sandbox, its owner, and whether that owner may write to it now.';

CREATE OR REPLACE VIEW recent_flaps AS
SELECT agent_id, count(*) AS flaps, max(at) AS last_at,
       max((detail ->> 'seconds')::numeric) AS longest_seconds
FROM events
WHERE kind = 'host_flap' AND at > statement_timestamp() - interval '1 day'
GROUP BY agent_id;
COMMENT ON VIEW recent_flaps IS
    'Hosts that dropped out and came back within one detection window, in the last day.';

-- Everything but secrets: tokens' hashes, the environments of sandboxes and orphans, and commands with their output.
CREATE OR REPLACE FUNCTION grant_read_only(reader name) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('GRANT USAGE ON SCHEMA %I TO %I', current_schema(), reader);
    EXECUTE format('GRANT SELECT ON host_standing, host_capacity, sandbox_ownership, recent_flaps,
                    fleet, agents, agent_leases, former_holders, drain_holds, templates, transitions,
                    power_fences, timers, former_timers,
                    left_copies, orphans, events, silences, controllers, schema_migrations,
                    schema_logic, projects, project_use, kept_room, sandbox_usage, group_members
                    TO %I', reader);
    EXECUTE format('GRANT SELECT (%s) ON sandboxes TO %I',
                   (SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute
                    WHERE attrelid = 'sandboxes'::regclass AND attnum > 0 AND NOT attisdropped
                      AND attname NOT IN ('env', 'request_digest')), reader);
END $$;

-- The embedded server has this role.
SELECT grant_read_only(rolname) FROM pg_roles WHERE rolname = 'tenure_reader';
