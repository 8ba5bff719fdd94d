-- Whether a host is there, how the API shows it, and how controllers notice that it has changed.

-- `stale_noted` keeps a host stale until it heartbeats, even if the clock steps back.
CREATE OR REPLACE FUNCTION is_fresh(a agents, stale_after interval)
RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT NOT a.stale_noted AND a.heartbeat_at > statement_timestamp() - stale_after
$$;

CREATE OR REPLACE FUNCTION is_fresh(a agents) RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT is_fresh(a, timing('stale_after'))
$$;

-- The first 20 sandboxes that a drain has yet to move, and what each waits for; NULL if there are none.
CREATE OR REPLACE FUNCTION drain_waits(host text) RETURNS json STABLE LANGUAGE plpgsql AS $$
BEGIN
    RETURN (
        SELECT json_agg(json_build_object(
            'sandbox_id', id, 'group', group_name, 'member', member,
            'waits_for', CASE WHEN (SELECT brake_mode = 'hold' FROM fleet WHERE only_row) THEN 'brake'
                              WHEN holder IS NULL THEN 'room'
                              WHEN status IN ('stopping', 'lost', 'creating') THEN 'host'
                              WHEN member IS NOT NULL THEN 'member' ELSE 'room' END) ORDER BY id)
        FROM (SELECT id, project, group_name, status, holder FROM sandboxes
              WHERE owner_agent_id = host AND NOT has_ended(status) AND on_host_loss = 'replace'
                AND EXISTS (SELECT FROM drain_holds WHERE agent_id = host AND move)
              ORDER BY id LIMIT 20) AS s,
             awaited_member(project, group_name, id) AS member);
END $$;

CREATE OR REPLACE FUNCTION holds_document(host text) RETURNS jsonb STABLE LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT coalesce(jsonb_agg(to_jsonb(h) - 'agent_id' - 'deadline_clock_ms' ORDER BY h.name), '[]')
            FROM drain_holds AS h WHERE h.agent_id = host);
END $$;

CREATE OR REPLACE FUNCTION host_document(a agents, l agent_leases)
RETURNS json STABLE LANGUAGE sql AS $$
    SELECT json_strip_nulls(json_build_object(
        'id', a.id, 'region', a.region,
        'stale', NOT is_fresh(a), 'fenced', NOT is_live(l), 'draining', a.draining,
        'barred', l.barred, 'confirmed_dead', l.confirmed_dead, 'ephemeral', a.ephemeral,
        'bar', l.bar,
        'released', l.released_gen >= coalesce(l.term, 0),
        'heartbeat_at', nullif(a.heartbeat_at, 'epoch'),
        'heartbeat_age_seconds',
            round(extract(epoch FROM statement_timestamp() - nullif(a.heartbeat_at, 'epoch')), 3),
        'lease_gen', l.lease_gen, 'term', l.term, 'expires_at', nullif(l.expires_at, 'epoch'),
        'lease_remaining_seconds',
            round(extract(epoch FROM nullif(l.expires_at, 'epoch') - statement_timestamp()), 3),
        'cpu_total', a.cpu_total, 'cpu_used', a.cpu_used,
        'memory_mb_total', a.memory_mb_total, 'memory_mb_used', a.memory_mb_used,
        'disk_mb_total', a.disk_mb_total, 'disk_mb_used', a.disk_mb_reserved + a.disk_mb_unaccounted,
        'net_slots_total', a.net_slots_total, 'net_slots_used', a.net_slots_used,
        'resources', a.resources, 'resources_used', a.resources_used,
        'labels', a.labels, 'artifacts', a.artifacts,
        'stream_memory', a.stream_memory, 'can_freeze', a.can_freeze,
        'cannot_start', a.cannot_start, 'template_faults', a.template_faults,
        'features', a.features, 'sandboxes', a.net_slots_reserved,
        'drain_waits', CASE WHEN a.draining THEN drain_waits(a.id) END,
        'power_fence', power_fence_document(a, l),
        'holds', CASE WHEN a.draining THEN holds_document(a.id) ELSE '[]' END))
$$;

-- Controllers find changed rows by this stamp. The hot statements set it themselves.
CREATE OR REPLACE FUNCTION stamp_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.changed_xid := pg_current_xact_id();
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER stamp_change BEFORE UPDATE ON agents
FOR EACH ROW WHEN (NEW.changed_xid <> pg_current_xact_id()) EXECUTE FUNCTION stamp_change();

CREATE OR REPLACE TRIGGER stamp_change BEFORE UPDATE ON agent_leases
FOR EACH ROW WHEN (NEW.changed_xid <> pg_current_xact_id()) EXECUTE FUNCTION stamp_change();

-- Tenure 0.1.0 passes on neither features nor disk. What the host declared before may have been said
-- by an agent that has since been downgraded, so a heartbeat through that release withdraws it.
CREATE OR REPLACE FUNCTION withdraw_features() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF by_controller() THEN
        NEW.features := NULL;
        NEW.disk_mb_total := 0;
        NEW.disk_mb_unaccounted := 0;
        NEW.disk_shrank_at := statement_timestamp();
    END IF;
    RETURN NEW;
END $$;

-- The condition is planned anew for each batch of heartbeats, so it is kept as small as it can be.
CREATE OR REPLACE TRIGGER withdraw_features BEFORE UPDATE OF cpu_total ON agents
FOR EACH ROW WHEN (coalesce(current_setting('tenure.logic_version', true), '') = '')
EXECUTE FUNCTION withdraw_features();

-- A host that fails a start by its own fault, or ignores one, is scored last until then.
CREATE OR REPLACE FUNCTION penalty_end() RETURNS timestamptz STABLE
RETURN statement_timestamp() + 3 * timing('lease_ttl');

-- Whether a sandbox's host can be expected to hear of it now.
CREATE OR REPLACE FUNCTION is_in_touch(s sandboxes) RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT EXISTS (SELECT FROM agents AS a JOIN agent_leases AS l ON l.agent_id = a.id
                   WHERE a.id = s.owner_agent_id AND l.holder = s.holder AND is_live(l) AND is_fresh(a))
$$;
