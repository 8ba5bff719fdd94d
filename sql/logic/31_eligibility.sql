-- Whether a host may be given a sandbox. The controller chooses from a snapshot, by the same rule in
-- src/core/host.c; this is the check under the host's lock, and the verdict in host_standing.
--
-- A view's reader may not have our schema in their search_path, so functions that a view calls name
-- it. The installer fills the name in.

-- The size of a request that names neither a size nor a template that has one.
CREATE OR REPLACE FUNCTION default_cpu() RETURNS numeric IMMUTABLE RETURN 1;
CREATE OR REPLACE FUNCTION default_memory_mb() RETURNS bigint IMMUTABLE RETURN 512;

-- Tenure 0.1.0 cannot see a host's faults. Held to them, it would choose that host again and again.
CREATE OR REPLACE FUNCTION sees_host_faults() RETURNS boolean STABLE
RETURN NOT by_controller() OR controller_logic_version() > 0;

-- The first reason, other than room, for which a host may not have a sandbox; NULL if there is none.
CREATE OR REPLACE FUNCTION host_exclusion(
    a agents, l agent_leases, stale_after interval, region text, labels jsonb, template text,
    stream_memory boolean, on_host_loss text) RETURNS text STABLE LANGUAGE sql AS $$
    SELECT CASE
        WHEN a.draining THEN 'draining'
        WHEN NOT @schema@.is_fresh(a, stale_after) THEN 'stale_heartbeat'
        WHEN NOT @schema@.is_live(l) THEN 'expired_lease'
        WHEN a.cannot_start IS NOT NULL AND @schema@.sees_host_faults() THEN 'cannot_start'
        WHEN (region IS NOT NULL AND a.region IS DISTINCT FROM region)
             OR NOT a.labels @> labels
             OR (stream_memory AND NOT a.stream_memory)
             OR (on_host_loss IS DISTINCT FROM 'keep' AND NOT a.can_freeze) THEN 'constraint'
        WHEN NOT a.artifacts ? template
             OR (template IS NULL AND a.template_faults ? 'base' AND @schema@.sees_host_faults())
            THEN 'missing_artifact'
    END
$$;

CREATE OR REPLACE FUNCTION host_suits(
    a agents, l agent_leases, region text, labels jsonb, template text, stream_memory boolean,
    on_host_loss text) RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT host_exclusion(a, l, timing('stale_after'), region, labels, template, stream_memory,
                          on_host_loss) IS NULL
$$;

-- The same for a sandbox that is being placed again, and what it asks of a host, as the fields of a
-- create.
CREATE OR REPLACE FUNCTION host_suits(a agents, l agent_leases, s sandboxes)
RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT host_suits(a, l, s.region, s.labels, s.template, s.stream_memory, s.on_host_loss)
$$;

CREATE OR REPLACE FUNCTION demand_document(s sandboxes) RETURNS json STABLE LANGUAGE sql AS $$
    SELECT json_build_object(
        'cpu', s.cpu, 'memory_mb', s.memory_mb, 'resources', s.resources, 'region', s.region,
        'labels', s.labels, 'template', s.template, 'stream_memory', s.stream_memory,
        'on_host_loss', s.on_host_loss)
$$;

CREATE OR REPLACE FUNCTION host_has_room(
    a agents, cpu numeric, memory_mb numeric, net_slots bigint, resources jsonb)
RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT a.cpu_used + cpu <= a.cpu_total
       AND a.memory_mb_used + memory_mb <= a.memory_mb_total
       AND a.net_slots_used + net_slots <= a.net_slots_total
       AND (resources IS NULL OR @schema@.resources_fit(resources, a.resources_used, a.resources))
$$;
