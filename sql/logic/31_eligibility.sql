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

-- All that a sandbox's host must declare; NULL if nothing.
CREATE OR REPLACE FUNCTION needed_features(features jsonb, disk_mb bigint) RETURNS jsonb IMMUTABLE
RETURN CASE WHEN disk_mb IS NULL THEN nullif(features, '[]')
            ELSE coalesce(features, '[]') || '["disk_limit"]' END;

CREATE OR REPLACE FUNCTION needed_features(features jsonb, disk_mb bigint, implied jsonb)
RETURNS jsonb IMMUTABLE RETURN needed_features(coalesce(features || implied, features, implied), disk_mb);

CREATE OR REPLACE FUNCTION needed_features(s sandboxes) RETURNS jsonb IMMUTABLE LANGUAGE sql AS $$
    SELECT needed_features(s.features, s.disk_mb, s.implied_features)
$$;

CREATE OR REPLACE FUNCTION lacks_features(a agents, needed jsonb)
RETURNS boolean IMMUTABLE LANGUAGE sql AS $$
    SELECT (coalesce(a.features, '[]') @> needed) IS FALSE
$$;

-- A host can stop declaring a feature after it was given a sandbox, as when its agent is downgraded.
-- It may then not claim that sandbox, which moves on.
CREATE OR REPLACE FUNCTION owner_lacks_features(s sandboxes) RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT lacks_features(a, needed_features(s))
    FROM agents AS a WHERE a.id = s.owner_agent_id
$$;

CREATE OR REPLACE FUNCTION is_unclaimable(s sandboxes) RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT s.status = 'creating' AND needed_features(s) IS NOT NULL
       AND owner_lacks_features(s)
$$;

-- Tenure 0.1.0 would move a sandbox, or apply a template, without regard to disk or features. The
-- statements that store either call this; it does nothing if given neither.
CREATE OR REPLACE FUNCTION bar_older_controllers(features jsonb, disk_mb bigint)
RETURNS void LANGUAGE sql AS $$
    SELECT CASE WHEN needed_features(features, disk_mb) IS NOT NULL THEN require_logic_version(
        5, CASE WHEN disk_mb IS NULL THEN 'features' ELSE 'disk_mb' END) END
$$;

-- The on_host_loss that a sandbox's host must be fit for. Only a copy that freezes needs a freezer.
CREATE OR REPLACE FUNCTION policy_for_host(on_host_loss text, replace_when text) RETURNS text IMMUTABLE
RETURN CASE WHEN replace_when IN ('confirmed', 'silent') THEN 'keep' ELSE on_host_loss END;

-- The first reason, other than room, for which a host may not have a sandbox; NULL if there is none.
CREATE OR REPLACE FUNCTION host_exclusion(
    a agents, l agent_leases, stale_after interval, region text, labels jsonb, template text,
    stream_memory boolean, on_host_loss text, needed jsonb) RETURNS text STABLE LANGUAGE sql AS $$
    SELECT CASE
        WHEN a.draining THEN 'draining'
        WHEN NOT @schema@.is_fresh(a, stale_after) THEN 'stale_heartbeat'
        WHEN NOT @schema@.is_live(l) THEN 'expired_lease'
        WHEN a.cannot_start IS NOT NULL AND @schema@.sees_host_faults() THEN 'cannot_start'
        WHEN (region IS NOT NULL AND a.region IS DISTINCT FROM region)
             OR NOT a.labels @> labels
             OR (stream_memory AND NOT a.stream_memory)
             OR (on_host_loss IS DISTINCT FROM 'keep' AND NOT a.can_freeze) THEN 'constraint'
        WHEN @schema@.lacks_features(a, needed) THEN 'missing_feature'
        WHEN NOT a.artifacts ? template
             OR (template IS NULL AND a.template_faults ? 'base' AND @schema@.sees_host_faults())
            THEN 'missing_artifact'
    END
$$;

CREATE OR REPLACE FUNCTION host_suits(
    a agents, l agent_leases, region text, labels jsonb, template text, stream_memory boolean,
    on_host_loss text, needed jsonb) RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT host_exclusion(a, l, timing('stale_after'), region, labels, template, stream_memory,
                          on_host_loss, needed) IS NULL
$$;

-- Both again, for a request that needs no feature. Tenure 0.1.0 calls these.
CREATE OR REPLACE FUNCTION host_exclusion(
    a agents, l agent_leases, stale_after interval, region text, labels jsonb, template text,
    stream_memory boolean, on_host_loss text) RETURNS text STABLE LANGUAGE sql AS $$
    SELECT @schema@.host_exclusion(a, l, stale_after, region, labels, template, stream_memory,
                                   on_host_loss, NULL)
$$;

CREATE OR REPLACE FUNCTION host_suits(
    a agents, l agent_leases, region text, labels jsonb, template text, stream_memory boolean,
    on_host_loss text) RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT host_suits(a, l, region, labels, template, stream_memory, on_host_loss, NULL)
$$;

-- The same for a sandbox that is being placed again, and what it asks of a host, as the fields of a
-- create. A disk_mb of 0 keeps it from taking a size that its template has gained since.
CREATE OR REPLACE FUNCTION host_suits(a agents, l agent_leases, s sandboxes)
RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT host_suits(a, l, s.region, s.labels, s.template, s.stream_memory,
                      policy_for_host(s.on_host_loss, s.replace_when), needed_features(s))
$$;

CREATE OR REPLACE FUNCTION demand_document(s sandboxes) RETURNS json STABLE LANGUAGE sql AS $$
    SELECT json_build_object(
        'cpu', s.cpu, 'memory_mb', s.memory_mb, 'resources', s.resources, 'region', s.region,
        'apart', CASE WHEN s.spread IS NOT NULL THEN json_build_object(
            'project', s.project, 'group', s.group_name, 'spread', s.spread,
            'owner_agent_id', s.owner_agent_id) END,
        'labels', s.labels, 'template', s.template, 'stream_memory', s.stream_memory,
        'replace_when', s.replace_when,
        'on_host_loss', s.on_host_loss, 'disk_mb', coalesce(s.disk_mb, 0), 'features', s.features,
        'implied_features', s.implied_features)
$$;

CREATE OR REPLACE FUNCTION host_has_room(
    a agents, cpu numeric, memory_mb numeric, net_slots bigint, resources jsonb)
RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT a.cpu_used + cpu <= a.cpu_total
       AND a.memory_mb_used + memory_mb <= a.memory_mb_total
       AND a.net_slots_used + net_slots <= a.net_slots_total
       AND (resources IS NULL OR @schema@.resources_fit(resources, a.resources_used, a.resources))
$$;

-- A sandbox with no disk_mb reserves none, and fits even on a host that has more reserved than it offers.
CREATE OR REPLACE FUNCTION host_has_disk(a agents, disk_mb numeric)
RETURNS boolean IMMUTABLE LANGUAGE sql AS $$
    SELECT (a.disk_mb_reserved + a.disk_mb_unaccounted + disk_mb <= a.disk_mb_total) IS NOT FALSE
$$;
