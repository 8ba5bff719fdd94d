-- Tenure's whole schema, as pg_dump shows a new database: schema 23, logic 34.
-- It is for reading. `make schema` writes it from sql/migrations and sql/logic, which are what a
-- controller installs.


SET check_function_bodies = false;

CREATE FUNCTION public.account_inserted() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
BEGIN
    PERFORM add_to_account(project, sum(placed * cpu), sum(placed * memory_mb),
                           coalesce(sum(placed * disk_mb), 0),
                           sum_resources(resources) FILTER (WHERE placed = 1),
                           sum(placed), sum(1 - placed))
    FROM (SELECT project, cpu, memory_mb, disk_mb, resources, (status <> 'queued')::integer AS placed
          FROM new_rows WHERE NOT has_ended(status)) AS added
    GROUP BY project;
    RETURN NULL;
END $$;

CREATE FUNCTION public.account_updated() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
BEGIN
    PERFORM add_to_account(project, cpu, memory_mb, disk_mb, resources, sandboxes, queued)
    FROM (SELECT project, sum(placed * cpu) AS cpu, sum(placed * memory_mb) AS memory_mb,
                 coalesce(sum(placed * disk_mb), 0) AS disk_mb,
                 sum_resources(resources) FILTER (WHERE placed <> 0) AS resources,
                 sum(placed) AS sandboxes, sum(sign - placed) AS queued
          FROM (SELECT project, cpu, memory_mb, disk_mb, resources, 1 AS sign,
                       (status <> 'queued')::integer AS placed
                FROM new_rows WHERE NOT has_ended(status)
                UNION ALL
                SELECT project, cpu, memory_mb, disk_mb, negate_resources(resources), -1,
                       -(status <> 'queued')::integer
                FROM old_rows WHERE NOT has_ended(status)) AS changes
          GROUP BY project) AS d
    WHERE sandboxes <> 0 OR queued <> 0 OR cpu <> 0 OR memory_mb <> 0 OR disk_mb <> 0
       OR resources <> '{}';
    RETURN NULL;
END $$;

CREATE FUNCTION public.add_resources(a jsonb, b jsonb) RETURNS jsonb
    LANGUAGE plpgsql IMMUTABLE STRICT
    AS $$
BEGIN
    IF a = '{}' AND b = '{}' THEN
        RETURN a;
    END IF;
    RETURN (SELECT coalesce(jsonb_object_agg(key, amount), '{}')
            FROM (SELECT key, trim_scale(sum(value::numeric)) AS amount
                  FROM (SELECT * FROM jsonb_each(a) UNION ALL SELECT * FROM jsonb_each(b)) AS parts
                  GROUP BY key) AS sums
            WHERE amount <> 0);
END $$;

CREATE FUNCTION public.add_to_account(owner text, more_cpu numeric, more_memory_mb numeric, more_disk_mb numeric, more_resources jsonb, more_sandboxes numeric, more_queued numeric) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
DECLARE
    free_part bigint;
BEGIN
    SELECT part INTO free_part FROM project_accounts WHERE project = owner
    LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED;
    IF FOUND THEN
        UPDATE project_accounts
        SET cpu = cpu + more_cpu, memory_mb = memory_mb + more_memory_mb,
            disk_mb = disk_mb + more_disk_mb,
            resources = coalesce(add_resources(resources, more_resources), resources, more_resources),
            sandboxes = sandboxes + more_sandboxes, queued = queued + more_queued,
            changed_xid = pg_current_xact_id()
        WHERE project = owner AND part = free_part;
    ELSE
        INSERT INTO project_accounts (project, cpu, memory_mb, disk_mb, resources, sandboxes, queued)
        VALUES (owner, more_cpu, more_memory_mb, more_disk_mb, more_resources, more_sandboxes,
                more_queued);
    END IF;
END $$;

CREATE FUNCTION public.admit_controller() RETURNS void
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
    feature text := (SELECT required_by FROM schema_logic
                     WHERE only_row AND least_version > controller_logic_version());
BEGIN
    IF feature IS NOT NULL THEN
        RAISE EXCEPTION 'this controller is too old for %, which this fleet uses; upgrade it', feature
            USING ERRCODE = CASE controller_logic_version() WHEN 0 THEN '57P03' ELSE 'TN003' END;
    END IF;
END $$;

CREATE FUNCTION public.admit_writer() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM admit_controller();
    RETURN NULL;
END $$;

CREATE FUNCTION public.awaited_member(owner text, name text, sandbox text) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT CASE WHEN NOT bool_or(sandbox_id = sandbox) THEN min(sandbox_id) END
    FROM group_members WHERE group_name = name AND project = owner AND is_on_its_way
$$;

CREATE TABLE public.agent_leases (
    agent_id text NOT NULL COLLATE pg_catalog."C",
    changed_xid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    lease_gen bigint DEFAULT 0 NOT NULL,
    expires_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    renewed_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    horizon_ms bigint DEFAULT 0 NOT NULL,
    released_gen bigint DEFAULT '-1'::integer NOT NULL,
    term bigint,
    holder text COLLATE pg_catalog."C",
    ended text DEFAULT 'never_held'::text,
    barred boolean DEFAULT false NOT NULL,
    confirmed_dead boolean DEFAULT false NOT NULL,
    ttl interval,
    bar jsonb
)
WITH (fillfactor='50');
ALTER TABLE ONLY public.agent_leases ALTER COLUMN agent_id SET STATISTICS 10;
ALTER TABLE ONLY public.agent_leases ALTER COLUMN changed_xid SET STATISTICS 10;
ALTER TABLE ONLY public.agent_leases ALTER COLUMN lease_gen SET STATISTICS 10;
ALTER TABLE ONLY public.agent_leases ALTER COLUMN expires_at SET STATISTICS 10;
ALTER TABLE ONLY public.agent_leases ALTER COLUMN renewed_at SET STATISTICS 10;
ALTER TABLE ONLY public.agent_leases ALTER COLUMN horizon_ms SET STATISTICS 10;
ALTER TABLE ONLY public.agent_leases ALTER COLUMN released_gen SET STATISTICS 10;
ALTER TABLE ONLY public.agent_leases ALTER COLUMN term SET STATISTICS 10;
ALTER TABLE ONLY public.agent_leases ALTER COLUMN holder SET STATISTICS 10;
ALTER TABLE ONLY public.agent_leases ALTER COLUMN ended SET STATISTICS 10;
ALTER TABLE ONLY public.agent_leases ALTER COLUMN barred SET STATISTICS 10;
ALTER TABLE ONLY public.agent_leases ALTER COLUMN confirmed_dead SET STATISTICS 10;
ALTER TABLE ONLY public.agent_leases ALTER COLUMN bar SET STATISTICS 10;
COMMENT ON TABLE public.agent_leases IS 'Each host: whether it may act. Its row is locked first, by everything that decides.';
COMMENT ON COLUMN public.agent_leases.agent_id IS 'The host.';
COMMENT ON COLUMN public.agent_leases.changed_xid IS 'The transaction that last changed the row.';
COMMENT ON COLUMN public.agent_leases.lease_gen IS 'The latest generation issued to it.';
COMMENT ON COLUMN public.agent_leases.expires_at IS 'When the lease ends or ended; the epoch if it never had one.';
COMMENT ON COLUMN public.agent_leases.renewed_at IS 'Its last renewal, or request refused with lease_held.';
COMMENT ON COLUMN public.agent_leases.horizon_ms IS 'The fleet clock until which its holder may believe that it has the lease.';
COMMENT ON COLUMN public.agent_leases.released_gen IS 'The last generation of the last term that was released.';
COMMENT ON COLUMN public.agent_leases.term IS 'The first generation of its latest term.';
COMMENT ON COLUMN public.agent_leases.holder IS 'Hash of the boot that has or last had the lease.';
COMMENT ON COLUMN public.agent_leases.ended IS 'Why the term is over; NULL while it is open, or has only just expired.';
COMMENT ON COLUMN public.agent_leases.barred IS 'An operator has fenced it.';
COMMENT ON COLUMN public.agent_leases.confirmed_dead IS 'An operator has said that it is off.';
COMMENT ON COLUMN public.agent_leases.ttl IS 'How long its last renewal was good for; NULL before its first.';
COMMENT ON COLUMN public.agent_leases.bar IS 'When it was barred, by whom and why; NULL if it is not, or was by Tenure 0.1.0.';

CREATE TABLE public.sandboxes (
    id text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL,
    owner_agent_id text COLLATE pg_catalog."C",
    holder text DEFAULT ''::text COLLATE pg_catalog."C",
    lease_gen bigint NOT NULL,
    fencing_token bigint DEFAULT 0 NOT NULL,
    project text DEFAULT 'default'::text NOT NULL,
    template text,
    cpu numeric NOT NULL,
    memory_mb bigint NOT NULL,
    resources jsonb,
    region text,
    labels jsonb,
    stream_memory boolean,
    command jsonb,
    env jsonb,
    ttl_seconds numeric,
    persistent boolean DEFAULT false NOT NULL,
    on_host_loss text DEFAULT 'keep'::text NOT NULL,
    grace_seconds numeric DEFAULT 300 NOT NULL,
    metadata jsonb,
    request_digest text,
    adopted boolean DEFAULT false NOT NULL,
    moving boolean DEFAULT false NOT NULL,
    moves integer DEFAULT 0 NOT NULL,
    claim_by timestamp with time zone,
    exit_code integer,
    boot_ms bigint,
    detail text,
    cause text,
    actor text,
    created_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    placed_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    started_at timestamp with time zone,
    updated_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    end_reason text,
    ended_at timestamp with time zone,
    ended_xid xid8,
    host_faults integer DEFAULT 0 NOT NULL,
    request_bytes integer,
    disk_mb bigint,
    features jsonb,
    keep_files_seconds numeric,
    implied_features jsonb,
    queue_seconds numeric,
    priority integer,
    dequeued_at timestamp with time zone,
    refusal jsonb,
    lost_during tstzmultirange,
    group_name text,
    spread text,
    replace_when text,
    ports jsonb,
    endpoints jsonb,
    accepting boolean,
    restart text,
    stop_grace_seconds numeric,
    exits integer,
    last_exit jsonb,
    restarts integer,
    restarted_at timestamp with time zone
);
ALTER TABLE ONLY public.sandboxes ALTER COLUMN id SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN status SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN owner_agent_id SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN holder SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN lease_gen SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN fencing_token SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN project SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN template SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN cpu SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN memory_mb SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN resources SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN region SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN labels SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN stream_memory SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN command SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN env SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN ttl_seconds SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN persistent SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN on_host_loss SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN grace_seconds SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN metadata SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN request_digest SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN adopted SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN moving SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN moves SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN claim_by SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN exit_code SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN boot_ms SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN detail SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN cause SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN actor SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN created_at SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN placed_at SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN started_at SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN updated_at SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN end_reason SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN ended_at SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN ended_xid SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN host_faults SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN request_bytes SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN disk_mb SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN features SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN keep_files_seconds SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN implied_features SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN queue_seconds SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN priority SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN dequeued_at SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN refusal SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN lost_during SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN group_name SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN spread SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN replace_when SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN ports SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN endpoints SET STATISTICS 0;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN accepting SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN restart SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN stop_grace_seconds SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN exits SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN last_exit SET STATISTICS 0;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN restarts SET STATISTICS 10;
ALTER TABLE ONLY public.sandboxes ALTER COLUMN restarted_at SET STATISTICS 10;
COMMENT ON TABLE public.sandboxes IS 'Each workload, and who may write to it. Scope changes by owner_agent_id and lease_gen.';
COMMENT ON COLUMN public.sandboxes.id IS 'The sandbox.';
COMMENT ON COLUMN public.sandboxes.status IS 'See transitions.';
COMMENT ON COLUMN public.sandboxes.owner_agent_id IS 'The only host that may write to the row; NULL until it has been placed.';
COMMENT ON COLUMN public.sandboxes.holder IS 'Hash of the boot of that host; NULL while no copy exists anywhere.';
COMMENT ON COLUMN public.sandboxes.lease_gen IS 'A write with an older token lands nowhere.';
COMMENT ON COLUMN public.sandboxes.fencing_token IS 'The generation of its placement, which names the present copy.';
COMMENT ON COLUMN public.sandboxes.project IS 'The project of the token that made it.';
COMMENT ON COLUMN public.sandboxes.template IS 'As requested.';
COMMENT ON COLUMN public.sandboxes.cpu IS 'Reserved on its owner until it ends.';
COMMENT ON COLUMN public.sandboxes.memory_mb IS 'Reserved on its owner until it ends.';
COMMENT ON COLUMN public.sandboxes.resources IS 'Reserved on its owner until it ends.';
COMMENT ON COLUMN public.sandboxes.region IS 'Required of its host.';
COMMENT ON COLUMN public.sandboxes.labels IS 'Required of its host.';
COMMENT ON COLUMN public.sandboxes.stream_memory IS 'Required of its host.';
COMMENT ON COLUMN public.sandboxes.command IS 'Its main process.';
COMMENT ON COLUMN public.sandboxes.env IS 'Its environment.';
COMMENT ON COLUMN public.sandboxes.ttl_seconds IS 'Its lifetime from the start of the copy.';
COMMENT ON COLUMN public.sandboxes.persistent IS 'It has no time limit.';
COMMENT ON COLUMN public.sandboxes.on_host_loss IS 'keep or replace.';
COMMENT ON COLUMN public.sandboxes.grace_seconds IS 'The wait after the horizon of its holder.';
COMMENT ON COLUMN public.sandboxes.metadata IS 'Strings of the caller.';
COMMENT ON COLUMN public.sandboxes.request_digest IS 'Tells a repeated request from another with the same id.';
COMMENT ON COLUMN public.sandboxes.adopted IS 'It was an orphan.';
COMMENT ON COLUMN public.sandboxes.moving IS 'It is on its way to another host, and is not given up.';
COMMENT ON COLUMN public.sandboxes.moves IS 'Times that it has been placed again.';
COMMENT ON COLUMN public.sandboxes.claim_by IS 'It moves on if it is still unclaimed then. Infinity if it only waits on its host''s features.';
COMMENT ON COLUMN public.sandboxes.exit_code IS 'Of its main process.';
COMMENT ON COLUMN public.sandboxes.boot_ms IS 'From placement to running.';
COMMENT ON COLUMN public.sandboxes.detail IS 'Words on its status.';
COMMENT ON COLUMN public.sandboxes.cause IS 'Why its status last changed.';
COMMENT ON COLUMN public.sandboxes.actor IS 'The token or role behind that change.';
COMMENT ON COLUMN public.sandboxes.created_at IS 'When it was first placed, or queued.';
COMMENT ON COLUMN public.sandboxes.placed_at IS 'Its latest placement.';
COMMENT ON COLUMN public.sandboxes.started_at IS 'When the present copy first ran.';
COMMENT ON COLUMN public.sandboxes.updated_at IS 'The last write to the row.';
COMMENT ON COLUMN public.sandboxes.end_reason IS 'Why it ended; NULL if it has not, or did so under Tenure 0.1.0.';
COMMENT ON COLUMN public.sandboxes.ended_at IS 'When it ended; NULL likewise.';
COMMENT ON COLUMN public.sandboxes.ended_xid IS 'The transaction that ended it, so that a listing shows it once.';
COMMENT ON COLUMN public.sandboxes.host_faults IS 'Hosts that have given it back unstarted since it last ran.';
COMMENT ON COLUMN public.sandboxes.request_bytes IS 'The size of its larger fields as text, so that replies are bounded without reading them.';
COMMENT ON COLUMN public.sandboxes.disk_mb IS 'Reserved on its owner until it ends; NULL for no limit.';
COMMENT ON COLUMN public.sandboxes.features IS 'Required of its host, beside the disk_limit that disk_mb implies.';
COMMENT ON COLUMN public.sandboxes.keep_files_seconds IS 'How long its files stay readable after its end; NULL for not at all.';
COMMENT ON COLUMN public.sandboxes.implied_features IS 'Required of its host because of its other fields.';
COMMENT ON COLUMN public.sandboxes.queue_seconds IS 'How long after created_at it may wait for room.';
COMMENT ON COLUMN public.sandboxes.priority IS 'Among the queued sandboxes of its project, the highest goes first. NULL is 0.';
COMMENT ON COLUMN public.sandboxes.dequeued_at IS 'When it was placed from the queue.';
COMMENT ON COLUMN public.sandboxes.refusal IS 'Why it still could not be placed when its time in the queue was up.';
COMMENT ON COLUMN public.sandboxes.lost_during IS 'The times at which the present copy''s host was lost.';
COMMENT ON COLUMN public.sandboxes.group_name IS 'The group that it belongs to, within its project.';
COMMENT ON COLUMN public.sandboxes.spread IS 'What it shares with no other member of its group: host, region, or the key of a label.';
COMMENT ON COLUMN public.sandboxes.replace_when IS 'confirmed or silent, whose copies never freeze; NULL for frozen, and for a keep sandbox.';
COMMENT ON COLUMN public.sandboxes.ports IS 'The TCP ports inside it that its host publishes; NULL for none.';
COMMENT ON COLUMN public.sandboxes.endpoints IS 'Where the present copy''s host publishes them; NULL until it has said.';
COMMENT ON COLUMN public.sandboxes.accepting IS 'Whether the present copy accepts connections on them all, as its host last said.';
COMMENT ON COLUMN public.sandboxes.restart IS 'When its main process is started again: on_failure or always; never or NULL for neither.';
COMMENT ON COLUMN public.sandboxes.stop_grace_seconds IS 'From SIGTERM to the kill; NULL for the default.';
COMMENT ON COLUMN public.sandboxes.exits IS 'Of this copy''s main process, counting those that call for a restart; NULL for none.';
COMMENT ON COLUMN public.sandboxes.last_exit IS 'The last of those: exit_code, reason and at.';
COMMENT ON COLUMN public.sandboxes.restarts IS 'Of this copy''s main process; one fewer than exits while it waits for the next.';
COMMENT ON COLUMN public.sandboxes.restarted_at IS 'When the last of those was reported.';

CREATE FUNCTION public.awaits_confirmation(s public.sandboxes, l public.agent_leases) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT needs_confirmation(s, l) AND is_overdue(s, l) AND (s.status <> 'stopping' OR s.moving)
$$;

CREATE FUNCTION public.awaits_room(s public.sandboxes) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT s.status <> 'creating' OR s.moving OR (queued_until(s) > statement_timestamp()) IS TRUE
$$;

CREATE FUNCTION public.bar_document(cause text, actor text, reason text) RETURNS jsonb
    LANGUAGE sql STABLE
    RETURN jsonb_strip_nulls(jsonb_build_object('at', statement_timestamp(), 'cause', cause, 'actor', actor, 'reason', reason));

CREATE FUNCTION public.bar_older_controllers(features jsonb, disk_mb bigint) RETURNS void
    LANGUAGE sql
    AS $$
    SELECT CASE WHEN needed_features(features, disk_mb) IS NOT NULL THEN require_logic_version(
        5, CASE WHEN disk_mb IS NULL THEN 'features' ELSE 'disk_mb' END) END
$$;

CREATE FUNCTION public.beyond_quota(owner text, to_queue boolean, ids text[], cpus numeric[], memory_mbs bigint[], disk_mbs bigint[], wanted jsonb[]) RETURNS text[]
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
    p projects;
    used project_use;
    beyond text[];
BEGIN
    SELECT * INTO p FROM projects WHERE name = owner;
    IF NOT has_limits(p) THEN
        RETURN NULL;
    END IF;
    SELECT * INTO used FROM project_use WHERE project = owner;
    IF to_queue THEN
        RETURN ids[(p.queued - coalesce(used.queued, 0) + 1)::integer:];
    END IF;
    SELECT array_agg(id) INTO beyond
    FROM (SELECT r.id, r.resources, coalesce(used.cpu, 0) + sum(r.cpu) OVER so_far AS cpu,
                 coalesce(used.memory_mb, 0) + sum(r.memory_mb) OVER so_far AS memory_mb,
                 CASE WHEN r.disk_mb IS NOT NULL
                      THEN coalesce(used.disk_mb, 0) + sum(r.disk_mb) OVER so_far END AS disk_mb,
                 coalesce(used.sandboxes, 0) + count(*) OVER so_far AS sandboxes,
                 sum_resources(r.resources) OVER so_far AS all_resources
          FROM unnest(ids, cpus, memory_mbs, disk_mbs, wanted) AS r (id, cpu, memory_mb, disk_mb, resources)
          WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)) AS totals
    WHERE NOT is_within_quota(p, cpu, memory_mb, disk_mb, sandboxes,
                              add_resources(coalesce(used.resources, '{}'), all_resources), resources);
    RETURN beyond;
END $$;

CREATE FUNCTION public.brief_document(s public.sandboxes) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT concat(
        '{"id":', to_json(s.id), ',"status":"', s.status, '","lease_gen":', s.lease_gen,
        ',"fencing_token":', s.fencing_token, json_member('on_host_loss', s.on_host_loss),
        ',"replace_when":"' || s.replace_when || '"',
        ',"serving":' || CASE WHEN s.ports IS NOT NULL THEN is_serving(s)::text END,
        ',"grace_seconds":', s.grace_seconds, json_member('ttl_seconds', s.ttl_seconds),
        ',"persistent":', s.persistent::text, json_member('adopted', nullif(s.adopted, false)), '}')
$$;

CREATE FUNCTION public.by_controller() RETURNS boolean
    LANGUAGE sql STABLE
    RETURN (COALESCE(current_setting('tenure.controller'::text, true), ''::text) = 'on'::text);

CREATE TABLE public.agents (
    id text NOT NULL COLLATE pg_catalog."C",
    changed_xid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    region text,
    heartbeat_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    holder text COLLATE pg_catalog."C",
    draining boolean DEFAULT false NOT NULL,
    cpu_total numeric DEFAULT 0 NOT NULL,
    cpu_reserved numeric DEFAULT 0 NOT NULL,
    cpu_unaccounted numeric DEFAULT 0 NOT NULL,
    cpu_used numeric GENERATED ALWAYS AS (trim_scale((cpu_reserved + cpu_unaccounted))) STORED NOT NULL,
    memory_mb_total bigint DEFAULT 0 NOT NULL,
    memory_mb_reserved bigint DEFAULT 0 NOT NULL,
    memory_mb_unaccounted bigint DEFAULT 0 NOT NULL,
    memory_mb_used bigint GENERATED ALWAYS AS ((memory_mb_reserved + memory_mb_unaccounted)) STORED NOT NULL,
    net_slots_total bigint DEFAULT 0 NOT NULL,
    net_slots_reserved bigint DEFAULT 0 NOT NULL,
    net_slots_unaccounted bigint DEFAULT 0 NOT NULL,
    net_slots_used bigint GENERATED ALWAYS AS ((net_slots_reserved + net_slots_unaccounted)) STORED NOT NULL,
    resources jsonb DEFAULT '{}'::jsonb NOT NULL,
    resources_used jsonb DEFAULT '{}'::jsonb NOT NULL,
    labels jsonb DEFAULT '{}'::jsonb NOT NULL,
    artifacts jsonb DEFAULT '[]'::jsonb NOT NULL,
    stream_memory boolean DEFAULT false NOT NULL,
    can_freeze boolean DEFAULT false NOT NULL,
    penalised_until timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    shrank_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    stale_noted boolean DEFAULT true NOT NULL,
    out_since timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    cannot_start text,
    template_faults jsonb,
    features jsonb,
    disk_mb_total bigint DEFAULT 0 NOT NULL,
    disk_mb_reserved bigint DEFAULT 0 NOT NULL,
    disk_mb_unaccounted bigint DEFAULT 0 NOT NULL,
    disk_shrank_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    members_xid xid8,
    has_unmanaged_work boolean DEFAULT false NOT NULL,
    heartbeat_clock_ms bigint DEFAULT 0 NOT NULL,
    ephemeral boolean
)
WITH (fillfactor='50');
ALTER TABLE ONLY public.agents ALTER COLUMN id SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN changed_xid SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN region SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN heartbeat_at SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN holder SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN draining SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN cpu_total SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN cpu_reserved SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN cpu_unaccounted SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN cpu_used SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN memory_mb_total SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN memory_mb_reserved SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN memory_mb_unaccounted SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN memory_mb_used SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN net_slots_total SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN net_slots_reserved SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN net_slots_unaccounted SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN net_slots_used SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN resources SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN resources_used SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN labels SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN artifacts SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN stream_memory SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN can_freeze SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN penalised_until SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN shrank_at SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN stale_noted SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN out_since SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN cannot_start SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN template_faults SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN features SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN disk_mb_total SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN disk_mb_reserved SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN disk_mb_unaccounted SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN disk_shrank_at SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN members_xid SET STATISTICS 10;
ALTER TABLE ONLY public.agents ALTER COLUMN ephemeral SET STATISTICS 10;
COMMENT ON TABLE public.agents IS 'Each host: whether it is there, and what it offers.';
COMMENT ON COLUMN public.agents.id IS 'The host.';
COMMENT ON COLUMN public.agents.changed_xid IS 'The transaction that last changed the row.';
COMMENT ON COLUMN public.agents.region IS 'From its last heartbeat.';
COMMENT ON COLUMN public.agents.heartbeat_at IS 'Its last heartbeat; the epoch if its holder has sent none.';
COMMENT ON COLUMN public.agents.holder IS 'Hash of the holder that sent that heartbeat.';
COMMENT ON COLUMN public.agents.draining IS 'Some hold in drain_holds stands.';
COMMENT ON COLUMN public.agents.cpu_total IS 'CPUs offered.';
COMMENT ON COLUMN public.agents.cpu_reserved IS 'By its unfinished sandboxes.';
COMMENT ON COLUMN public.agents.cpu_unaccounted IS 'Used on the host by something else.';
COMMENT ON COLUMN public.agents.cpu_used IS 'Reserved plus unaccounted.';
COMMENT ON COLUMN public.agents.memory_mb_total IS 'Memory offered.';
COMMENT ON COLUMN public.agents.memory_mb_reserved IS 'By its unfinished sandboxes.';
COMMENT ON COLUMN public.agents.memory_mb_unaccounted IS 'Used on the host by something else.';
COMMENT ON COLUMN public.agents.memory_mb_used IS 'Reserved plus unaccounted.';
COMMENT ON COLUMN public.agents.net_slots_total IS 'Network slots offered.';
COMMENT ON COLUMN public.agents.net_slots_reserved IS 'One for each unfinished sandbox.';
COMMENT ON COLUMN public.agents.net_slots_unaccounted IS 'Used on the host by something else.';
COMMENT ON COLUMN public.agents.net_slots_used IS 'Reserved plus unaccounted.';
COMMENT ON COLUMN public.agents.resources IS 'Custom resources offered.';
COMMENT ON COLUMN public.agents.resources_used IS 'Custom resources reserved.';
COMMENT ON COLUMN public.agents.labels IS 'From its last heartbeat.';
COMMENT ON COLUMN public.agents.artifacts IS 'The templates that it can start.';
COMMENT ON COLUMN public.agents.stream_memory IS 'It loads guest memory on demand.';
COMMENT ON COLUMN public.agents.can_freeze IS 'It can freeze a copy by itself, which replace sandboxes need.';
COMMENT ON COLUMN public.agents.penalised_until IS 'It is scored last until then, for failing or ignoring starts.';
COMMENT ON COLUMN public.agents.shrank_at IS 'When it last offered less than before. What was placed earlier may no longer fit.';
COMMENT ON COLUMN public.agents.stale_noted IS 'It was found stale, and stays so until its next heartbeat.';
COMMENT ON COLUMN public.agents.out_since IS 'Since when it has been stale or fenced; the epoch if that was planned.';
COMMENT ON COLUMN public.agents.cannot_start IS 'Why it can start no sandbox at present; NULL if it can.';
COMMENT ON COLUMN public.agents.template_faults IS 'The templates that it withholds, each with what is wrong.';
COMMENT ON COLUMN public.agents.features IS 'The optional parts of the host protocol that its agent has, and the limits that it enforces.';
COMMENT ON COLUMN public.agents.disk_mb_total IS 'Disk offered; 0 if its heartbeat names none.';
COMMENT ON COLUMN public.agents.disk_mb_reserved IS 'By its unfinished sandboxes that have a disk_mb, and by its kept_files.';
COMMENT ON COLUMN public.agents.disk_mb_unaccounted IS 'Used on the host by something else.';
COMMENT ON COLUMN public.agents.disk_shrank_at IS 'As shrank_at, for disk, whose offer may shrink with every heartbeat.';
COMMENT ON COLUMN public.agents.members_xid IS 'The last transaction in which a member of a group came or went.';
COMMENT ON COLUMN public.agents.has_unmanaged_work IS 'It runs something besides its sandboxes, by the last heartbeat that could tell.';
COMMENT ON COLUMN public.agents.heartbeat_clock_ms IS 'The fleet clock at its last heartbeat.';
COMMENT ON COLUMN public.agents.ephemeral IS 'It is forgotten once it is gone and empty.';

CREATE FUNCTION public.cause_to_move(s public.sandboxes, a public.agents, l public.agent_leases) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT CASE
        WHEN s.status = 'creating' THEN CASE
            WHEN l.confirmed_dead THEN 'confirmed_dead'
            WHEN (SELECT brake_mode = 'hold' FROM fleet WHERE only_row) THEN NULL
            WHEN s.holder IS NULL THEN 'host_fault'
            WHEN s.holder IS DISTINCT FROM l.holder THEN 'holder_changed'
            WHEN NOT is_live(l) THEN 'host_fenced'
            WHEN NOT is_fresh(a) THEN 'host_stale'
            WHEN lacks_features(a, needed_features(s)) THEN 'missing_feature'
            WHEN s.claim_by <= statement_timestamp() THEN 'claim_timeout' END
        WHEN s.on_host_loss = 'replace' AND s.status <> 'stopping' AND is_reclaimable(s, l)
             AND NOT needs_confirmation(s, l) THEN
            CASE WHEN s.holder IS NULL THEN 'drain' ELSE 'reclaimed' END
    END
$$;

CREATE FUNCTION public.change_timers(wanted jsonb, source text, actor text, reason text) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    before jsonb := timers_now();
BEGIN
    IF wanted = before AND source = (SELECT set_by FROM timers WHERE only_row) THEN
        RETURN;
    END IF;
    IF wanted - 'reclaim_grace_ms' <> before - 'reclaim_grace_ms' THEN
        PERFORM keep_margins();
    END IF;
    UPDATE timers
    SET (renew_interval_ms, lease_ttl_ms, stale_after_ms, reclaim_grace_ms, set_by) = (
        SELECT w.renew_interval_ms, w.lease_ttl_ms, w.stale_after_ms, w.reclaim_grace_ms, source
        FROM jsonb_populate_record(NULL::timers, wanted) AS w)
    WHERE only_row;
    PERFORM load_timers('tick');
    UPDATE fleet SET renew_interval = timing('renew_interval'), lease_ttl = timing('lease_ttl'),
                     stale_after = timing('stale_after')
    WHERE only_row;
    -- A new fleet's first timers are no news.
    IF source = 'operator' OR EXISTS (SELECT FROM agent_leases) THEN
        INSERT INTO events (kind, cause, actor, detail)
        VALUES ('timing', source, actor, jsonb_strip_nulls(
            jsonb_build_object('timers', wanted, 'before', before, 'reason', reason)));
    END IF;
END $$;

CREATE FUNCTION public.complete_grant() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    NEW.ttl := CASE WHEN NEW.term = OLD.term THEN renewed_ttl(OLD, timing('lease_ttl'))
                    ELSE timing('lease_ttl') END;
    NEW.expires_at := statement_timestamp() + NEW.ttl;
    RETURN NEW;
END $$;

CREATE FUNCTION public.controller_logic_version() RETURNS integer
    LANGUAGE sql STABLE
    RETURN (COALESCE(NULLIF(current_setting('tenure.logic_version'::text, true), ''::text), '0'::text))::integer;

CREATE FUNCTION public.copies_on(host text) RETURNS TABLE(sandbox_id text, waits_for text)
    LANGUAGE sql STABLE
    AS $$
    SELECT s.id, CASE WHEN s.status IN ('stopping', 'lost', 'creating') THEN 'host'
                      WHEN s.on_host_loss = 'keep' THEN 'end'
                      WHEN (SELECT brake_mode = 'hold' FROM fleet WHERE only_row) THEN 'brake'
                      WHEN awaited_member(s.project, s.group_name, s.id) IS NOT NULL THEN 'member'
                      ELSE 'room' END
    FROM sandboxes AS s
    WHERE s.owner_agent_id = host AND NOT has_ended(s.status) AND s.holder IS NOT NULL
    UNION ALL
    SELECT o.sandbox_id, 'operator' FROM orphans AS o WHERE o.agent_id = host
$$;

CREATE FUNCTION public.csv_cell(words text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN COALESCE((('"'::text || replace(regexp_replace(words, '^(?=[\t\r\n]|\s*[-=+@])'::text, ''''::text), '"'::text, '""'::text)) || '"'::text), ''::text);

CREATE FUNCTION public.default_cpu() RETURNS numeric
    LANGUAGE sql IMMUTABLE
    RETURN 1;

CREATE FUNCTION public.load_timers(name text) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    PERFORM set_config('tenure.fleet_renew_interval', t.renew_interval_ms::text, true),
            set_config('tenure.fleet_lease_ttl', t.lease_ttl_ms::text, true),
            set_config('tenure.fleet_reclaim_grace', t.reclaim_grace_ms::text, true),
            set_config('tenure.fleet_tick', tick_ms_of(t.renew_interval_ms)::text, true),
            set_config('tenure.fleet_stale_after',
                       greatest(t.stale_after_ms, held.stale_after_ms)::text, true),
            set_config('tenure.fleet_longest_interval',
                       greatest(t.renew_interval_ms, held.renew_interval_ms)::text, true),
            set_config('tenure.fleet_longest_ttl',
                       greatest(t.lease_ttl_ms, held.lease_ttl_ms)::text, true)
    FROM timers AS t, (
        SELECT max(renew_interval_ms) AS renew_interval_ms, max(lease_ttl_ms) AS lease_ttl_ms,
               max(stale_after_ms) AS stale_after_ms
        FROM former_timers WHERE until_ms >= (SELECT clock_ms FROM fleet WHERE only_row)) AS held
    WHERE t.only_row;
    RETURN current_setting('tenure.fleet_' || name);
END $$;

CREATE FUNCTION public.timing_ms(name text) RETURNS bigint
    LANGUAGE sql STABLE
    RETURN (CASE name WHEN 'claim_timeout'::text THEN current_setting('tenure.claim_timeout_ms'::text) ELSE COALESCE(NULLIF(current_setting(('tenure.fleet_'::text || name), true), ''::text), public.load_timers(name)) END)::bigint;

CREATE FUNCTION public.default_grace_seconds() RETURNS numeric
    LANGUAGE sql STABLE
    RETURN trim_scale(((public.timing_ms('reclaim_grace'::text))::numeric * 0.001));

CREATE FUNCTION public.default_memory_mb() RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN 512;

CREATE FUNCTION public.demand_document(s public.sandboxes) RETURNS json
    LANGUAGE sql STABLE
    AS $$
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

CREATE TABLE public.controllers (
    name text NOT NULL COLLATE pg_catalog."C",
    version text NOT NULL,
    logic_version integer NOT NULL,
    seen_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    flags jsonb,
    backend_pid integer,
    live_since timestamp with time zone,
    live_for interval,
    disagrees boolean DEFAULT false NOT NULL
)
WITH (fillfactor='10');
COMMENT ON TABLE public.controllers IS 'Each run of a controller that was at work in the last day.';
COMMENT ON COLUMN public.controllers.name IS 'Its machine, its pid and a random part. That of Tenure 0.1.0 is all random.';
COMMENT ON COLUMN public.controllers.version IS 'Of Tenure.';
COMMENT ON COLUMN public.controllers.logic_version IS 'The version of the logic that it was built with.';
COMMENT ON COLUMN public.controllers.seen_at IS 'Its last tick.';
COMMENT ON COLUMN public.controllers.flags IS 'The timers that it was started with.';
COMMENT ON COLUMN public.controllers.backend_pid IS 'The server process that took its last tick.';
COMMENT ON COLUMN public.controllers.live_since IS 'Since when it has been live without a break.';
COMMENT ON COLUMN public.controllers.live_for IS 'How long after a tick it counts as live.';
COMMENT ON COLUMN public.controllers.disagrees IS 'At its last tick flags set the timers, and its own were different.';

CREATE FUNCTION public.disagrees(c public.controllers) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT set_by = 'flags' AND (NOT timers_now() @> c.flags) IS TRUE FROM timers WHERE only_row
$$;

CREATE FUNCTION public.document_to_keep(s public.sandboxes) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT concat(left(sandbox_document(s), -1), json_member('request_digest', s.request_digest), '}')
$$;

CREATE FUNCTION public.drain_by_hand() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
DECLARE
    others text := (SELECT string_agg(name, ', ') FROM drain_holds
                    WHERE agent_id = NEW.id AND name <> 'sql');
BEGIN
    IF NEW.draining THEN
        INSERT INTO drain_holds (agent_id, name, actor) VALUES (NEW.id, 'sql', session_user);
    ELSIF others IS NULL THEN
        DELETE FROM drain_holds WHERE agent_id = NEW.id;
    ELSE
        RAISE EXCEPTION 'host % is draining under holds: %', NEW.id, others
            USING HINT = 'Lift each by name with POST /v1/agents/{id}/undrain.';
    END IF;
    INSERT INTO events (kind, agent_id, cause, actor, detail)
    VALUES (CASE WHEN NEW.draining THEN 'drain' ELSE 'undrain' END, NEW.id, 'sql', session_user,
            '{"hold": "sql"}');
    RETURN NULL;
END $$;

CREATE FUNCTION public.drain_waits(host text) RETURNS json
    LANGUAGE plpgsql STABLE
    AS $$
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

CREATE FUNCTION public.drop_misjudged_step() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF current_setting('tenure.lease_ttl_ms')::bigint = timing_ms('lease_ttl')
       AND NOT EXISTS (SELECT FROM former_timers) THEN
        RETURN NEW;
    END IF;
    IF NEW.brake_tripped = most_hosts_are_silent() THEN
        RETURN NEW;
    END IF;
    PERFORM note_controller(NEW.ticked_by, '0.1.0');
    RETURN NULL;
END $$;

CREATE FUNCTION public.epoch_ms(moment timestamp with time zone) RETURNS bigint
    LANGUAGE sql STABLE
    RETURN floor((date_part('epoch'::text, moment) * (1000)::double precision));

CREATE FUNCTION public.files_kept_until(s public.sandboxes) RETURNS timestamp with time zone
    LANGUAGE sql STABLE
    AS $$
    SELECT k.kept_until FROM kept_files AS k
    WHERE (k.sandbox_id, k.fencing_token) = (s.id, s.fencing_token) AND has_ended(s.status)
      AND k.kept_until > statement_timestamp()
$$;

CREATE FUNCTION public.flags_are_contested(mine jsonb, is_starting boolean) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT EXISTS (SELECT FROM controllers AS c WHERE is_at_work(c) AND NOT mine @> c.flags)
    OR (is_starting AND EXISTS (
        SELECT FROM fleet AS f, agent_leases AS l
        WHERE f.ticked_by IS NOT NULL AND NOT EXISTS (SELECT FROM controllers WHERE name = f.ticked_by)
          AND l.renewed_at BETWEEN statement_timestamp() - 3 * f.renew_interval
                               AND statement_timestamp() + f.renew_interval))
$$;

CREATE FUNCTION public.fleet_clock_ms() RETURNS bigint
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    RETURN (SELECT clock_ms FROM fleet WHERE only_row);
END $$;

CREATE FUNCTION public.forget_bar() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    NEW.bar := NULL;
    RETURN NEW;
END $$;

CREATE FUNCTION public.forget_endpoints() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    NEW.endpoints := NULL;
    NEW.accepting := NULL;
    RETURN NEW;
END $$;

CREATE FUNCTION public.grant_read_only(reader name) RETURNS void
    LANGUAGE plpgsql
    AS $$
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

CREATE FUNCTION public.guard_confirmed() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
DECLARE
    lease agent_leases := (SELECT l FROM agent_leases AS l WHERE l.agent_id = OLD.owner_agent_id);
    said_stopped boolean := NEW.holder IS NULL AND NEW.fencing_token = OLD.fencing_token
        AND (OLD.status, NEW.cause) IN (('stopping', 'host'), ('starting', 'host_fault'),
                                        ('stopping', 'operator'))
        AND (NEW.cause = 'operator' OR (lease.holder = OLD.holder AND is_live(lease)));
BEGIN
    IF NEW.replace_when IS DISTINCT FROM OLD.replace_when THEN
        RAISE EXCEPTION 'the replace_when of sandbox % is fixed', OLD.id;
    END IF;
    IF needs_confirmation(OLD, lease) AND said_stopped IS NOT TRUE THEN
        RAISE EXCEPTION 'sandbox % has replace_when = confirmed, and % may still be running it',
            OLD.id, OLD.owner_agent_id
            USING HINT = 'Confirm that host dead, or the sandbox stopped.';
    END IF;
    RETURN NEW;
END $$;

CREATE FUNCTION public.guard_generations() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
DECLARE
    bad record;
BEGIN
    SELECT s.id, s.lease_gen, s.owner_agent_id INTO bad
    FROM new_rows AS s
    WHERE s.owner_agent_id IS NOT NULL AND s.lease_gen > coalesce(
        (SELECT l.lease_gen FROM agent_leases AS l WHERE l.agent_id = s.owner_agent_id),
        CASE WHEN NOT has_ended(s.status) THEN -1 END);
    IF FOUND THEN
        RAISE EXCEPTION 'generation % of sandbox % is above the latest issued to its owner %',
            bad.lease_gen, bad.id, bad.owner_agent_id
            USING HINT = 'The owner could never write to the row again. See agent_leases.lease_gen.';
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION public.guard_one_owner() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    owners bigint := (SELECT count(DISTINCT coalesce(owner_agent_id, '')) FROM old_rows);
BEGIN
    IF owners > 1 THEN
        RAISE EXCEPTION 'this statement changes sandboxes of % owners, and may change only one''s',
            owners USING HINT = 'Scope it: ... AND owner_agent_id = ... AND lease_gen <= ...';
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION public.guard_sandbox() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
DECLARE
    new_copy boolean := (NEW.owner_agent_id, NEW.fencing_token)
                        IS DISTINCT FROM (OLD.owner_agent_id, OLD.fencing_token);
BEGIN
    IF NEW.lease_gen < OLD.lease_gen OR NEW.fencing_token < OLD.fencing_token THEN
        RAISE EXCEPTION 'the generation of sandbox % cannot go back from % to %',
            OLD.id, OLD.lease_gen, NEW.lease_gen;
    END IF;

    IF NOT by_controller() THEN
        IF new_copy OR NEW.holder IS DISTINCT FROM OLD.holder THEN
            RAISE EXCEPTION 'sandbox % cannot change owner by hand: % may still be running it',
                OLD.id, coalesce(OLD.owner_agent_id, 'a host') USING HINT = 'Drain that host, or confirm it dead.';
        END IF;
        IF (NEW.id, NEW.cpu, NEW.memory_mb, NEW.disk_mb, NEW.resources, NEW.on_host_loss,
            NEW.grace_seconds)
           IS DISTINCT FROM
           (OLD.id, OLD.cpu, OLD.memory_mb, OLD.disk_mb, OLD.resources, OLD.on_host_loss,
            OLD.grace_seconds) THEN
            RAISE EXCEPTION 'the id, size, policy and grace of sandbox % are fixed', OLD.id;
        END IF;
        IF (NEW.group_name, NEW.spread) IS DISTINCT FROM (OLD.group_name, OLD.spread)
           OR (OLD.group_name IS NOT NULL AND NEW.project <> OLD.project) THEN
            RAISE EXCEPTION 'the group and spread of sandbox % are fixed', OLD.id;
        END IF;
        IF OLD.status = 'queued' AND NEW.status = 'queued'
           AND to_jsonb(NEW) - 'metadata' <> to_jsonb(OLD) - 'metadata' THEN
            RAISE EXCEPTION 'sandbox % is queued, and controllers would not see this change', OLD.id
                USING HINT = 'Delete it, and queue another.';
        END IF;
        NEW.cause := 'sql';
        NEW.actor := session_user;
        NEW.moving := OLD.moving AND NEW.status <> 'stopping';
    END IF;

    IF (new_copy OR NEW.status <> OLD.status) AND NOT EXISTS (
        SELECT FROM transitions
        WHERE from_status = OLD.status AND to_status = NEW.status
          AND CASE made_by WHEN 'adoption' THEN NEW.cause = 'adopted'
                           WHEN 'drain' THEN OLD.moving
                           WHEN 'host_fault' THEN NEW.holder IS NULL AND NOT new_copy
                           ELSE new_copy = (to_status = 'creating') END)
    THEN
        RAISE EXCEPTION 'sandbox % cannot go from % on % to % on %',
            OLD.id, OLD.status, OLD.owner_agent_id, NEW.status, NEW.owner_agent_id
            USING HINT = 'The table transitions lists the legal changes of status.';
    END IF;

    IF NEW.updated_at = OLD.updated_at THEN
        NEW.updated_at := statement_timestamp();
    END IF;
    RETURN NEW;
END $$;

CREATE FUNCTION public.has_ended(status text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN (status = ANY (ARRAY['deleted'::text, 'failed'::text]));

CREATE FUNCTION public.has_just_lost_its_tokens(host text) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT (bool_and(NOT is_valid(t)) AND max(t.revoked_at) > statement_timestamp() - interval '1 minute')
           IS TRUE
    FROM tokens AS t WHERE t.agent_id = host
$$;

CREATE TABLE public.projects (
    name text NOT NULL,
    share numeric DEFAULT 1 NOT NULL,
    cpu numeric,
    memory_mb bigint,
    disk_mb bigint,
    resources jsonb,
    sandboxes bigint,
    queued bigint,
    updated_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    CONSTRAINT projects_share_check CHECK ((share > (0)::numeric))
);
COMMENT ON TABLE public.projects IS 'Quotas and shares. A limit that is NULL, or a project that has no row, is unlimited.';
COMMENT ON COLUMN public.projects.name IS 'As in tokens and sandboxes.';
COMMENT ON COLUMN public.projects.share IS 'Its weight against other projects in the queue.';
COMMENT ON COLUMN public.projects.cpu IS 'The most that its placed sandboxes may reserve.';
COMMENT ON COLUMN public.projects.memory_mb IS 'Likewise.';
COMMENT ON COLUMN public.projects.disk_mb IS 'Likewise.';
COMMENT ON COLUMN public.projects.resources IS 'Likewise, for each custom resource that it names.';
COMMENT ON COLUMN public.projects.sandboxes IS 'The most sandboxes that it may have placed and unfinished.';
COMMENT ON COLUMN public.projects.queued IS 'The most that it may have queued.';
COMMENT ON COLUMN public.projects.updated_at IS 'When they were last set. What was placed earlier may no longer fit.';

CREATE FUNCTION public.has_limits(p public.projects) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT num_nonnulls(p.cpu, p.memory_mb, p.disk_mb, p.resources, p.sandboxes, p.queued) > 0
$$;

CREATE FUNCTION public.has_passed(moment_ms numeric, grace_ms numeric) RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    RETURN (SELECT f.clock_ms > moment_ms + grace_ms + 3 * tick_ms_of(greatest(
                       t.renew_interval_ms,
                       (SELECT max(renew_interval_ms) FROM former_timers WHERE until_ms >= moment_ms)))
            FROM fleet AS f, timers AS t WHERE f.only_row AND t.only_row);
END $$;

CREATE FUNCTION public.has_passed(moment_ms numeric) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN public.has_passed(moment_ms, (0)::numeric);

CREATE FUNCTION public.has_quota_lock(owner text) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN ((owner = ANY ((current_setting('tenure.busy_projects'::text))::text[])) IS NOT TRUE);

CREATE TABLE public.power_fences (
    agent_id text NOT NULL COLLATE pg_catalog."C",
    ip text,
    ipport integer,
    plug text,
    attempt bigint,
    holder text COLLATE pg_catalog."C",
    until_ms bigint DEFAULT 0 NOT NULL,
    failure text,
    CONSTRAINT power_fences_ip_check CHECK ((ip ~ '^[A-Za-z0-9:][A-Za-z0-9:._/-]*$'::text)),
    CONSTRAINT power_fences_ipport_check CHECK (((ipport >= 1) AND (ipport <= 65535))),
    CONSTRAINT power_fences_plug_check CHECK ((plug ~ '^[A-Za-z0-9:][A-Za-z0-9:._/-]*$'::text))
);
COMMENT ON TABLE public.power_fences IS 'How to switch a host off, as an operator has said, and the attempt to. It holds no credentials.';
COMMENT ON COLUMN public.power_fences.agent_id IS 'The host.';
COMMENT ON COLUMN public.power_fences.ip IS 'Its management controller or power switch. With neither this nor a plug, it has no target.';
COMMENT ON COLUMN public.power_fences.ipport IS 'The port there.';
COMMENT ON COLUMN public.power_fences.plug IS 'Its outlet, or its name in a cloud.';
COMMENT ON COLUMN public.power_fences.attempt IS 'The generation that names the attempt under way; NULL if there is none.';
COMMENT ON COLUMN public.power_fences.holder IS 'The holder that the attempt is about; NULL if the target has changed since it began.';
COMMENT ON COLUMN public.power_fences.until_ms IS 'The fleet clock at which the attempt runs out or, after a failure, the next may begin.';
COMMENT ON COLUMN public.power_fences.failure IS 'Why the last attempt confirmed nothing.';

CREATE FUNCTION public.has_target(p public.power_fences) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT p.ip IS NOT NULL OR p.plug IS NOT NULL
$$;

CREATE TABLE public.drain_holds (
    agent_id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    reason text,
    move boolean DEFAULT false NOT NULL,
    deadline timestamp with time zone,
    deadline_clock_ms bigint,
    actor text,
    created_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    by_host boolean DEFAULT false NOT NULL
);
COMMENT ON TABLE public.drain_holds IS 'The reasons for which hosts are draining.';
COMMENT ON COLUMN public.drain_holds.agent_id IS 'The host.';
COMMENT ON COLUMN public.drain_holds.name IS 'What lifts the hold.';
COMMENT ON COLUMN public.drain_holds.reason IS 'As given.';
COMMENT ON COLUMN public.drain_holds.move IS 'Its replace sandboxes move elsewhere.';
COMMENT ON COLUMN public.drain_holds.deadline IS 'Whatever is left then is stopped.';
COMMENT ON COLUMN public.drain_holds.deadline_clock_ms IS 'The same moment on the fleet clock, which must also have passed.';
COMMENT ON COLUMN public.drain_holds.actor IS 'The token or role that took it.';
COMMENT ON COLUMN public.drain_holds.created_at IS 'When it was taken.';
COMMENT ON COLUMN public.drain_holds.by_host IS 'The host took it, and may lift it.';

CREATE FUNCTION public.has_too_many_holds(host text, hold text, for_host boolean) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN (SELECT (count(*) >= 64) FROM public.drain_holds WHERE ((drain_holds.agent_id = has_too_many_holds.host) AND (drain_holds.name <> has_too_many_holds.hold) AND (drain_holds.by_host = (has_too_many_holds.for_host IS TRUE))));

CREATE FUNCTION public.locked(items json) RETURNS json
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
    left_out text[] := current_setting('tenure.left_out');
BEGIN
    PERFORM admit_controller();
    IF left_out = '{}' THEN
        RETURN items;
    END IF;
    RETURN (SELECT json_agg(item) FROM json_array_elements(items) AS item
            WHERE item ->> 'key' <> ALL (left_out));
END $$;

CREATE FUNCTION public.held(items json) RETURNS json
    LANGUAGE sql STABLE
    RETURN public.locked(items);

CREATE FUNCTION public.holds_document(host text) RETURNS jsonb
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    RETURN (SELECT coalesce(jsonb_agg(to_jsonb(h) - 'agent_id' - 'deadline_clock_ms' ORDER BY h.name), '[]')
            FROM drain_holds AS h WHERE h.agent_id = host);
END $$;

CREATE FUNCTION public.host_document(a public.agents, l public.agent_leases) RETURNS json
    LANGUAGE sql STABLE
    AS $$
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

CREATE FUNCTION public.host_exclusion(a public.agents, l public.agent_leases, stale_after interval, region text, labels jsonb, template text, stream_memory boolean, on_host_loss text) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT public.host_exclusion(a, l, stale_after, region, labels, template, stream_memory,
                                   on_host_loss, NULL)
$$;

CREATE FUNCTION public.host_exclusion(a public.agents, l public.agent_leases, stale_after interval, region text, labels jsonb, template text, stream_memory boolean, on_host_loss text, needed jsonb) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT CASE
        WHEN a.draining THEN 'draining'
        WHEN NOT public.is_fresh(a, stale_after) THEN 'stale_heartbeat'
        WHEN NOT public.is_live(l) THEN 'expired_lease'
        WHEN a.cannot_start IS NOT NULL AND public.sees_host_faults() THEN 'cannot_start'
        WHEN (region IS NOT NULL AND a.region IS DISTINCT FROM region)
             OR NOT a.labels @> labels
             OR (stream_memory AND NOT a.stream_memory)
             OR (on_host_loss IS DISTINCT FROM 'keep' AND NOT a.can_freeze) THEN 'constraint'
        WHEN public.lacks_features(a, needed) THEN 'missing_feature'
        WHEN NOT a.artifacts ? template
             OR (template IS NULL AND a.template_faults ? 'base' AND public.sees_host_faults())
            THEN 'missing_artifact'
    END
$$;

CREATE FUNCTION public.host_has_disk(a public.agents, disk_mb numeric) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT (a.disk_mb_reserved + a.disk_mb_unaccounted + disk_mb <= a.disk_mb_total) IS NOT FALSE
$$;

CREATE FUNCTION public.host_has_room(a public.agents, cpu numeric, memory_mb numeric, net_slots bigint, resources jsonb) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT a.cpu_used + cpu <= a.cpu_total
       AND a.memory_mb_used + memory_mb <= a.memory_mb_total
       AND a.net_slots_used + net_slots <= a.net_slots_total
       AND (resources IS NULL OR public.resources_fit(resources, a.resources_used, a.resources))
$$;

CREATE FUNCTION public.host_suits(a public.agents, l public.agent_leases, s public.sandboxes) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT host_suits(a, l, s.region, s.labels, s.template, s.stream_memory,
                      policy_for_host(s.on_host_loss, s.replace_when), needed_features(s))
$$;

CREATE FUNCTION public.host_suits(a public.agents, l public.agent_leases, region text, labels jsonb, template text, stream_memory boolean, on_host_loss text) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT host_suits(a, l, region, labels, template, stream_memory, on_host_loss, NULL)
$$;

CREATE FUNCTION public.host_suits(a public.agents, l public.agent_leases, region text, labels jsonb, template text, stream_memory boolean, on_host_loss text, needed jsonb) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT host_exclusion(a, l, timing('stale_after'), region, labels, template, stream_memory,
                          on_host_loss, needed) IS NULL
$$;

CREATE UNLOGGED TABLE public.refused_hosts (
    agent_id text NOT NULL COLLATE pg_catalog."C",
    reason text NOT NULL,
    first_seen_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    last_seen_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL
)
WITH (fillfactor='50');
COMMENT ON TABLE public.refused_hosts IS 'Ids in whose name a host''s request lately got a 401. Unlogged. See hosts_being_refused.';
COMMENT ON COLUMN public.refused_hosts.agent_id IS 'As the request gave it. Nothing vouches for it.';
COMMENT ON COLUMN public.refused_hosts.reason IS 'Why the last one was refused.';
COMMENT ON COLUMN public.refused_hosts.first_seen_at IS 'The first of this run of refusals.';
COMMENT ON COLUMN public.refused_hosts.last_seen_at IS 'The last.';

CREATE FUNCTION public.hosts_being_refused() RETURNS SETOF public.refused_hosts
    LANGUAGE sql STABLE
    AS $$
    SELECT r.* FROM refused_hosts AS r
    WHERE is_recent_refusal(r.last_seen_at)
      AND (SELECT is_live(l) OR l.renewed_at > r.last_seen_at
           FROM agent_leases AS l WHERE l.agent_id = r.agent_id) IS NOT TRUE
$$;

CREATE FUNCTION public.inherit_generation() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
BEGIN
    NEW.lease_gen := greatest(NEW.lease_gen, (SELECT forgotten_gen FROM fleet WHERE only_row));
    RETURN NEW;
END $$;

CREATE FUNCTION public.is_apart(a public.agents, owner text, name text, spread text, sandbox text) RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    IF spread IS NULL
       OR EXISTS (SELECT FROM group_members WHERE sandbox_id = sandbox AND agent_id = a.id) THEN
        RETURN true;
    ELSIF spread = 'host' THEN
        RETURN NOT EXISTS (SELECT FROM group_members
                           WHERE group_name = name AND project = owner AND agent_id = a.id);
    END IF;
    RETURN place_of(a, spread) IS NOT NULL AND NOT EXISTS (
        SELECT FROM group_members AS m
        WHERE m.group_name = name AND m.project = owner AND m.agent_id IS NOT NULL
          AND m.sandbox_id IS DISTINCT FROM sandbox
          AND (SELECT place_of(other, spread) FROM agents AS other WHERE other.id = m.agent_id)
              = place_of(a, spread));
END $$;

CREATE FUNCTION public.is_at_work(c public.controllers) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT (statement_timestamp() BETWEEN c.seen_at - c.live_for AND c.seen_at + c.live_for) IS TRUE
$$;

CREATE FUNCTION public.is_confirmed_off(l public.agent_leases, holder text) RETURNS boolean
    LANGUAGE sql STABLE
    AS $_$
    SELECT CASE WHEN l.holder = $2 THEN l.ended = 'confirmed_dead'
                ELSE (SELECT f.confirmed_off FROM former_holders AS f
                      WHERE f.agent_id = l.agent_id AND f.holder = $2) END IS TRUE
$_$;

CREATE FUNCTION public.is_copy_of(s public.sandboxes, holder text, token bigint) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT s.holder IS NOT DISTINCT FROM holder
       AND coalesce(s.fencing_token = token, s.on_host_loss = 'keep')
$$;

CREATE TABLE public.orphans (
    agent_id text NOT NULL COLLATE pg_catalog."C",
    sandbox_id text NOT NULL COLLATE pg_catalog."C",
    holder text NOT NULL COLLATE pg_catalog."C",
    fencing_token bigint,
    cpu numeric NOT NULL,
    memory_mb bigint NOT NULL,
    stop_requested boolean DEFAULT false NOT NULL,
    first_seen_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    disk_mb bigint,
    awaited_until timestamp with time zone,
    described_copy bigint,
    project text,
    template text,
    started_at timestamp with time zone,
    created_at timestamp with time zone
);
COMMENT ON TABLE public.orphans IS 'Copies on hosts that no sandbox accounts for.';
COMMENT ON COLUMN public.orphans.agent_id IS 'The host.';
COMMENT ON COLUMN public.orphans.sandbox_id IS 'What the host calls it.';
COMMENT ON COLUMN public.orphans.holder IS 'Hash of the boot that reported it.';
COMMENT ON COLUMN public.orphans.fencing_token IS 'NULL for an import.';
COMMENT ON COLUMN public.orphans.cpu IS 'As reported.';
COMMENT ON COLUMN public.orphans.memory_mb IS 'As reported.';
COMMENT ON COLUMN public.orphans.stop_requested IS 'An operator has said to stop it.';
COMMENT ON COLUMN public.orphans.first_seen_at IS 'Its first report.';
COMMENT ON COLUMN public.orphans.disk_mb IS 'As reported; NULL for no limit.';
COMMENT ON COLUMN public.orphans.awaited_until IS 'Its host is about to describe it, and it is not listed until then. NULL if its host cannot.';
COMMENT ON COLUMN public.orphans.described_copy IS 'The fencing token that the columns after this one, and orphan_requests, speak of. They count only if that is the row''s.';
COMMENT ON COLUMN public.orphans.project IS 'Its project, on its host''s word; NULL if the host lacks the request.';
COMMENT ON COLUMN public.orphans.template IS 'From the request, so that a listing need not read that.';
COMMENT ON COLUMN public.orphans.started_at IS 'When the copy started, on its host''s word.';
COMMENT ON COLUMN public.orphans.created_at IS 'When its sandbox was created, likewise.';

CREATE FUNCTION public.is_described(o public.orphans) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT (o.described_copy = o.fencing_token) IS TRUE
$$;

CREATE FUNCTION public.is_due_for_power_fence(a public.agents, l public.agent_leases, p public.power_fences) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT has_target(p) AND p.attempt IS NULL AND has_passed(p.until_ms)
       AND l.ended = 'reclaimed' AND NOT is_fresh(a)
       AND has_passed(a.heartbeat_clock_ms + timing_ms('stale_after'))
       AND power_fence_obstacle(a, l) IS NULL
       AND EXISTS (SELECT FROM sandboxes AS s
                   WHERE s.owner_agent_id = a.id AND NOT has_ended(s.status)
                     AND s.holder = l.holder AND awaits_confirmation(s, l))
$$;

CREATE FUNCTION public.is_due_to_be_forgotten(a public.agents, l public.agent_leases) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT a.ephemeral IS TRUE AND a.net_slots_reserved = 0 AND is_gone(a, l)
       AND NOT EXISTS (SELECT FROM kept_files AS k WHERE k.agent_id = a.id)
$$;

CREATE FUNCTION public.is_fresh(a public.agents) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT is_fresh(a, timing('stale_after'))
$$;

CREATE FUNCTION public.is_fresh(a public.agents, stale_after interval) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT NOT a.stale_noted AND a.heartbeat_at > statement_timestamp() - stale_after
$$;

CREATE FUNCTION public.is_gone(a public.agents, l public.agent_leases) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT NOT is_fresh(a) AND NOT is_live(l) AND has_passed(l.horizon_ms)
       AND has_passed(a.heartbeat_clock_ms + timing_ms('longest_ttl'))
$$;

CREATE FUNCTION public.is_held_by_another(l public.agent_leases, holder text) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT l.holder IS NOT NULL AND l.holder <> holder AND NOT has_passed(l.horizon_ms)
$$;

CREATE FUNCTION public.is_in_touch(s public.sandboxes) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT EXISTS (SELECT FROM agents AS a JOIN agent_leases AS l ON l.agent_id = a.id
                   WHERE a.id = s.owner_agent_id AND l.holder = s.holder AND is_live(l) AND is_fresh(a))
$$;

CREATE TABLE public.events (
    id bigint,
    recorded bigint NOT NULL,
    xid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    lease_gen bigint,
    kind text NOT NULL,
    agent_id text COLLATE pg_catalog."C",
    sandbox_id text COLLATE pg_catalog."C",
    cause text NOT NULL,
    actor text,
    detail jsonb,
    project text
);
ALTER TABLE ONLY public.events ALTER COLUMN id SET STATISTICS 10;
ALTER TABLE ONLY public.events ALTER COLUMN recorded SET STATISTICS 10;
ALTER TABLE ONLY public.events ALTER COLUMN xid SET STATISTICS 10;
ALTER TABLE ONLY public.events ALTER COLUMN at SET STATISTICS 10;
ALTER TABLE ONLY public.events ALTER COLUMN lease_gen SET STATISTICS 10;
ALTER TABLE ONLY public.events ALTER COLUMN kind SET STATISTICS 10;
ALTER TABLE ONLY public.events ALTER COLUMN agent_id SET STATISTICS 10;
ALTER TABLE ONLY public.events ALTER COLUMN sandbox_id SET STATISTICS 10;
ALTER TABLE ONLY public.events ALTER COLUMN cause SET STATISTICS 10;
ALTER TABLE ONLY public.events ALTER COLUMN actor SET STATISTICS 10;
ALTER TABLE ONLY public.events ALTER COLUMN detail SET STATISTICS 10;
ALTER TABLE ONLY public.events ALTER COLUMN project SET STATISTICS 10;
COMMENT ON TABLE public.events IS 'History, written by the transaction that made each change.';
COMMENT ON COLUMN public.events.id IS 'In order of commit, without gaps; NULL for up to a tick.';
COMMENT ON COLUMN public.events.recorded IS 'In order of writing.';
COMMENT ON COLUMN public.events.xid IS 'The transaction.';
COMMENT ON COLUMN public.events.at IS 'When.';
COMMENT ON COLUMN public.events.lease_gen IS 'The generation involved.';
COMMENT ON COLUMN public.events.kind IS 'What happened.';
COMMENT ON COLUMN public.events.agent_id IS 'The host.';
COMMENT ON COLUMN public.events.sandbox_id IS 'The sandbox.';
COMMENT ON COLUMN public.events.cause IS 'Why.';
COMMENT ON COLUMN public.events.actor IS 'The token or role behind it.';
COMMENT ON COLUMN public.events.detail IS 'Depends on the kind.';
COMMENT ON COLUMN public.events.project IS 'That of the sandbox or the quota; NULL for other events, and for those from before schema 15.';

CREATE FUNCTION public.is_left_for_poll(e public.events) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT e.detail ->> 'to' = 'starting' OR (e.detail ->> 'from', e.detail ->> 'to') = ('starting', 'running')
$$;

CREATE FUNCTION public.is_live(l public.agent_leases) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT l.ended IS NULL AND l.expires_at > statement_timestamp()
$$;

CREATE FUNCTION public.is_overdue(s public.sandboxes, l public.agent_leases) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT s.holder IS NULL OR l.confirmed_dead OR has_passed(
        CASE WHEN s.holder = l.holder THEN l.horizon_ms
             ELSE (SELECT f.horizon_ms FROM former_holders AS f
                   WHERE f.agent_id = l.agent_id AND f.holder = s.holder) END,
        s.grace_seconds * 1000)
$$;

CREATE FUNCTION public.is_past_deadline(h public.drain_holds) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT h.deadline <= statement_timestamp() AND h.deadline_clock_ms <= fleet_clock_ms()
$$;

CREATE FUNCTION public.is_recent_refusal(seen_at timestamp with time zone) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT seen_at > statement_timestamp() - greatest(lease_ttl, '1 minute') FROM fleet WHERE only_row
$$;

CREATE FUNCTION public.is_reclaimable(s public.sandboxes, l public.agent_leases) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT NOT has_ended(s.status) AND is_overdue(s, l)
       AND (s.holder IS DISTINCT FROM l.holder OR l.ended IN ('reclaimed', 'confirmed_dead'))
       AND (l.confirmed_dead OR (SELECT brake_mode <> 'hold' FROM fleet WHERE only_row))
$$;

CREATE FUNCTION public.is_restarting(s public.sandboxes) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT (s.exits > s.restarts) IS TRUE AND s.status IN ('running', 'paused')
$$;

CREATE FUNCTION public.is_serving(s public.sandboxes) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT s.status = 'running' AND CASE WHEN s.ports IS NULL THEN (s.exits > s.restarts) IS NOT TRUE
                                         ELSE s.accepting IS TRUE AND s.endpoints IS NOT NULL END
$$;

CREATE FUNCTION public.is_too_bulky(bytes bigint) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN ((bytes > 65536) AND (current_setting('tenure.lane'::text, true) IS DISTINCT FROM 'bulk'::text));

CREATE FUNCTION public.is_unclaimable(s public.sandboxes) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT s.status = 'creating' AND needed_features(s) IS NOT NULL
       AND owner_lacks_features(s)
$$;

CREATE FUNCTION public.is_under_way(p public.power_fences) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT p.attempt IS NOT NULL AND NOT has_passed(p.until_ms)
$$;

CREATE TABLE public.tokens (
    name text NOT NULL COLLATE pg_catalog."C",
    hash text NOT NULL COLLATE pg_catalog."C",
    role text NOT NULL,
    agent_id text COLLATE pg_catalog."C",
    project text,
    joined_holder text,
    created_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    revoked_at timestamp with time zone,
    expires_at timestamp with time zone,
    ephemeral boolean,
    lapsed boolean,
    CONSTRAINT tokens_check CHECK (((agent_id IS NOT NULL) = (role = 'host'::text))),
    CONSTRAINT tokens_check1 CHECK (((project IS NOT NULL) = (role = 'client'::text))),
    CONSTRAINT tokens_role_check CHECK ((role = ANY (ARRAY['admin'::text, 'operator'::text, 'client'::text, 'read-only'::text, 'host'::text, 'join'::text])))
);
COMMENT ON TABLE public.tokens IS 'Bearer tokens. Once there is a row, every route but health needs one.';
COMMENT ON COLUMN public.tokens.name IS 'What events and revocation call it.';
COMMENT ON COLUMN public.tokens.hash IS 'SHA-256 of its text.';
COMMENT ON COLUMN public.tokens.role IS 'What it may do.';
COMMENT ON COLUMN public.tokens.agent_id IS 'The host that a host token speaks for.';
COMMENT ON COLUMN public.tokens.project IS 'The project of a client token.';
COMMENT ON COLUMN public.tokens.joined_holder IS 'Hash of the boot that got it with a join token.';
COMMENT ON COLUMN public.tokens.created_at IS 'When it was made.';
COMMENT ON COLUMN public.tokens.revoked_at IS 'When it stopped working.';
COMMENT ON COLUMN public.tokens.expires_at IS 'When it stops working by itself; NULL for never.';
COMMENT ON COLUMN public.tokens.ephemeral IS 'The hosts that this join token admits are ephemeral.';
COMMENT ON COLUMN public.tokens.lapsed IS 'No operator revoked it: its host left or was gone, and may join again.';

CREATE FUNCTION public.is_valid(t public.tokens) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT t.revoked_at IS NULL AND (t.expires_at <= statement_timestamp()) IS NOT TRUE
$$;

CREATE FUNCTION public.is_within_quota(p public.projects, cpu numeric, memory_mb numeric, disk_mb numeric, sandboxes numeric, resources jsonb, wanted jsonb) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT (cpu <= p.cpu AND memory_mb <= p.memory_mb AND disk_mb <= p.disk_mb
            AND sandboxes <= p.sandboxes
            AND (wanted IS NULL OR resources_within(resources, p.resources, wanted)))
           IS NOT FALSE
$$;

CREATE FUNCTION public.join_refusal(a public.agents, l public.agent_leases, holder text) RETURNS text
    LANGUAGE sql STABLE
    AS $_$
    SELECT CASE
        WHEN l.barred THEN 'id_barred'
        WHEN count(*) FILTER (WHERE t.joined_holder IS NULL) > 0 THEN 'host_exists'
        -- The id has no token, and is unused or this holder's own.
        WHEN count(*) = 0
             AND coalesce(l.holder, a.holder, nullif($3, '')) IS NOT DISTINCT FROM nullif($3, '') THEN NULL
        -- This holder was given a token and has not used it, so the reply may have been lost.
        WHEN bool_and(t.joined_holder = $3 AND t.created_at >= greatest(l.renewed_at, a.heartbeat_at))
            THEN NULL
        WHEN NOT is_gone(a, l) THEN 'id_in_use'
        WHEN EXISTS (SELECT FROM sandboxes AS s
                     WHERE s.owner_agent_id = a.id AND NOT has_ended(s.status) AND s.holder <> $3
                       AND (s.on_host_loss = 'keep' OR needs_confirmation(s, l))) THEN 'id_has_work'
    END
    FROM tokens AS t WHERE t.agent_id = a.id AND is_valid(t)
$_$;

CREATE FUNCTION public.json_member(name text, value anyelement) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT ',"' || name || '":' || to_json(value)::text
$$;

CREATE FUNCTION public.keep_generation() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
BEGIN
    UPDATE fleet SET forgotten_gen = OLD.lease_gen
    WHERE only_row AND coalesce(forgotten_gen, 0) < OLD.lease_gen;
    RETURN NULL;
END $$;

CREATE FUNCTION public.keep_margins() RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    t timers := (SELECT timers FROM timers WHERE only_row);
    last_horizon_ms bigint := (SELECT max(horizon_ms) FROM agent_leases);
    ends_ms bigint := greatest(
        fleet_clock_ms() + greatest(t.lease_ttl_ms, t.stale_after_ms) + 2 * t.renew_interval_ms
            + 3 * tick_ms_of(t.renew_interval_ms),
        last_horizon_ms, (SELECT max(until_ms) FROM power_fences),
        (SELECT max(until_ms) + 1 FROM former_timers));
BEGIN
    IF last_horizon_ms IS NULL THEN
        RETURN; -- there are no hosts
    END IF;
    -- A row that has ended matters only for its tick: see has_passed().
    DELETE FROM former_timers
    WHERE renew_interval_ms <= t.renew_interval_ms
      AND (until_ms < fleet_clock_ms()
           OR (lease_ttl_ms <= t.lease_ttl_ms AND stale_after_ms <= t.stale_after_ms));
    INSERT INTO former_timers VALUES (ends_ms, t.renew_interval_ms, t.lease_ttl_ms, t.stale_after_ms);
END $$;

CREATE FUNCTION public.lacks_features(a public.agents, needed jsonb) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT (coalesce(a.features, '[]') @> needed) IS FALSE
$$;

CREATE FUNCTION public.lease_document(l public.agent_leases) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT format('{"lease_gen":%s,"term":%s,"ttl_ms":%s,"interval_ms":%s,"expires_at":%s}',
                  l.lease_gen, l.term, timing_ms('lease_ttl'), timing_ms('renew_interval'),
                  to_json(l.expires_at))
$$;

CREATE FUNCTION public.lease_objection(l public.agent_leases, holder text, token bigint) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT CASE WHEN l.holder IS DISTINCT FROM holder OR NOT is_live(l) THEN 'lease_expired'
                WHEN token NOT BETWEEN l.term AND l.lease_gen THEN 'stale_generation' END
$$;

CREATE FUNCTION public.lease_refusal(l public.agent_leases, holder text, named_gen bigint) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT CASE WHEN l.barred THEN 'fenced_by_operator'
                WHEN is_held_by_another(l, holder) THEN 'lease_held'
                WHEN named_gen <= l.released_gen THEN 'released' END
$$;

CREATE FUNCTION public.leave_refusal(l public.agent_leases) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT CASE WHEN l.barred THEN 'fenced_by_operator'
                WHEN EXISTS (SELECT FROM copies_on(l.agent_id)) THEN 'host_not_empty' END
$$;

CREATE FUNCTION public.lifecycle_document(s public.sandboxes) RETURNS json
    LANGUAGE sql STABLE
    AS $$
    SELECT json_strip_nulls(json_build_object(
        'ttl_seconds', s.ttl_seconds, 'persistent', s.persistent,
        'expires_at', CASE WHEN NOT s.persistent
                           THEN s.started_at + s.ttl_seconds * interval '1 second' END))
$$;

CREATE FUNCTION public.limits_of_request(request jsonb) RETURNS jsonb
    LANGUAGE sql STABLE
    AS $$
    SELECT jsonb_build_object('ttl_seconds', request -> 'ttl_seconds',
                              'persistent', request -> 'persistent', 'resources', request -> 'resources')
$$;

CREATE FUNCTION public.lock_quota(owner text) RETURNS boolean
    LANGUAGE plpgsql
    SET lock_timeout TO '20ms'
    AS $$
BEGIN
    IF NOT pg_try_advisory_xact_lock_shared(7421, hashtext(owner)) THEN
        RETURN false;
    END IF;
    IF NOT EXISTS (SELECT FROM projects AS p WHERE p.name = owner AND has_limits(p)) THEN
        RETURN true;
    END IF;
    IF pg_try_advisory_xact_lock(7422, hashtext(owner)) THEN
        RETURN true;
    END IF;
    BEGIN
        PERFORM pg_advisory_xact_lock(7422, hashtext(owner));
        RETURN true;
    EXCEPTION WHEN lock_not_available THEN
        RETURN false;
    END;
END $$;

CREATE FUNCTION public.lose_kept_files() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
BEGIN
    DELETE FROM kept_files WHERE agent_id = OLD.agent_id;
    RETURN NULL;
END $$;

CREATE FUNCTION public.lost_since(s public.sandboxes, cause text) RETURNS timestamp with time zone
    LANGUAGE sql STABLE
    AS $$
    SELECT CASE WHEN s.status = 'creating' OR cause = 'host_fault' THEN s.placed_at
                ELSE least(statement_timestamp(), coalesce(
                    (SELECT expires_at FROM agent_leases
                     WHERE agent_id = s.owner_agent_id AND holder = s.holder),
                    (SELECT fenced_at FROM former_holders
                     WHERE agent_id = s.owner_agent_id AND holder = s.holder))) END
$$;

CREATE FUNCTION public.lost_times(lost_during tstzmultirange, status text, updated_at timestamp with time zone) RETURNS tstzmultirange
    LANGUAGE sql IMMUTABLE
    RETURN COALESCE(lost_during, CASE status WHEN 'lost'::text THEN tstzmultirange(tstzrange(updated_at, NULL::timestamp with time zone)) ELSE NULL::tstzmultirange END);

CREATE FUNCTION public.may_see(project text, all_projects boolean, s public.sandboxes) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT s.project = project OR (project IS NULL AND all_projects IS TRUE)
$$;

CREATE FUNCTION public.may_see_project(project text, all_projects boolean, owner text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN ((owner = project) OR ((project IS NULL) AND (all_projects IS TRUE)));

CREATE FUNCTION public.members_of(owner text, name text) RETURNS SETOF public.sandboxes
    LANGUAGE sql STABLE
    AS $$
    SELECT s.* FROM group_members AS m,
         LATERAL (SELECT * FROM sandboxes WHERE id = m.sandbox_id OFFSET 0) AS s
    WHERE m.project = owner AND m.group_name = name
$$;

CREATE FUNCTION public.most_hosts_are_silent() RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT silent >= 3 AND 2 * silent > counted
    FROM (SELECT count(*) FILTER (WHERE l.renewed_at + l.ttl / 2 < statement_timestamp()), count(*)
          FROM agents AS a JOIN agent_leases AS l ON l.agent_id = a.id
          WHERE a.net_slots_reserved > 0 AND NOT a.draining
            AND coalesce(l.ended, 'expired') = 'expired') AS hosts (silent, counted)
$$;

CREATE FUNCTION public.needed_features(s public.sandboxes) RETURNS jsonb
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT needed_features(s.features, s.disk_mb, s.implied_features)
$$;

CREATE FUNCTION public.needed_features(features jsonb, disk_mb bigint) RETURNS jsonb
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN (disk_mb IS NULL) THEN NULLIF(features, '[]'::jsonb) ELSE (COALESCE(features, '[]'::jsonb) || '["disk_limit"]'::jsonb) END;

CREATE FUNCTION public.needed_features(features jsonb, disk_mb bigint, implied jsonb) RETURNS jsonb
    LANGUAGE sql IMMUTABLE
    RETURN public.needed_features(COALESCE((features || implied), features, implied), disk_mb);

CREATE FUNCTION public.needs_confirmation(s public.sandboxes, l public.agent_leases) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT s.replace_when IS NOT DISTINCT FROM 'confirmed' AND s.holder IS NOT NULL
       AND s.status NOT IN ('queued', 'creating', 'deleted', 'failed')
       AND NOT is_confirmed_off(l, s.holder)
$$;

CREATE FUNCTION public.negate_resources(a jsonb) RETURNS jsonb
    LANGUAGE sql IMMUTABLE STRICT
    AS $$
    SELECT (SELECT jsonb_object_agg(key, -value::numeric) FROM jsonb_each(a))
$$;

CREATE FUNCTION public.next_generation(highest bigint) RETURNS bigint
    LANGUAGE sql STABLE
    RETURN GREATEST((highest + 1), ((date_part('epoch'::text, statement_timestamp()) * (1000000)::double precision))::bigint);

CREATE FUNCTION public.next_to_move(owner text, name text, ids text[]) RETURNS text
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF NOT try_lock_group(owner, name) THEN
        RETURN NULL;
    END IF;
    RETURN (SELECT id FROM unnest(ids) AS id WHERE awaited_member(owner, name, id) IS NULL LIMIT 1);
END $$;

CREATE FUNCTION public.not_apart(owner text, name text, ids text[], hosts text[], spreads text[]) RETURNS text[]
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF NOT try_lock_group(owner, name) THEN
        RETURN ids;
    END IF;
    RETURN ARRAY(
        WITH chosen AS MATERIALIZED (
            SELECT r.*, (SELECT a FROM agents AS a WHERE a.id = r.agent_id) AS host
            FROM unnest(ids, hosts, spreads) WITH ORDINALITY AS r (id, agent_id, spread, nth)
        ), first_there AS (
            SELECT DISTINCT ON (each, place_of(c.host, each)) each AS spread, c.id
            FROM chosen AS c, (SELECT DISTINCT unnest(spreads)) AS asked (each)
            ORDER BY each, place_of(c.host, each), c.nth
        )
        SELECT c.id FROM chosen AS c
        WHERE (c.spread, c.id) NOT IN (SELECT * FROM first_there)
           OR NOT is_apart(c.host, owner, name, c.spread, c.id));
END $$;

CREATE FUNCTION public.note_controller(controller text, program_version text) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM note_controller(controller, program_version,
                            jsonb_object_agg(name, current_setting('tenure.' || name)::bigint))
    FROM unnest(ARRAY['renew_interval_ms', 'lease_ttl_ms', 'stale_after_ms']) AS name;
    PERFORM note_disagreement(controller);
END $$;

CREATE FUNCTION public.note_controller(controller text, program_version text, its_flags jsonb) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    patience interval := greatest(10 * current_setting('tenure.tick_ms')::bigint, 3000)
                         * interval '1 millisecond';
BEGIN
    PERFORM admit_controller();
    UPDATE controllers AS c
    SET seen_at = statement_timestamp(), backend_pid = pg_backend_pid(), live_for = patience,
        live_since = CASE WHEN is_at_work(c) THEN c.live_since ELSE statement_timestamp() END,
        flags = its_flags
    WHERE name = controller;
    IF NOT FOUND THEN
        INSERT INTO controllers (name, version, logic_version, flags, backend_pid, live_since, live_for)
        VALUES (controller, program_version, controller_logic_version(), its_flags, pg_backend_pid(),
                statement_timestamp(), patience);
        DELETE FROM controllers WHERE name = ANY (ARRAY(
            SELECT name FROM controllers WHERE seen_at < statement_timestamp() - interval '1 day'
            FOR UPDATE SKIP LOCKED));
    END IF;
END $$;

CREATE FUNCTION public.note_disagreement(controller text) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    WITH changed AS (
        UPDATE controllers AS c SET disagrees = NOT c.disagrees
        WHERE c.name = controller AND c.disagrees <> disagrees(c)
        RETURNING c.*
    )
    INSERT INTO events (kind, cause, detail)
    SELECT 'timing', 'disagreement',
           jsonb_build_object('timers', timers_now(), 'flags', flags, 'controller', name, 'version', version)
    FROM changed WHERE changed.disagrees;
END $$;

CREATE FUNCTION public.note_ending() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF NEW.status NOT IN ('deleted', 'failed') THEN -- adopted again
        NEW.end_reason := NULL;
        NEW.ended_at := NULL;
        NEW.ended_xid := NULL;
        RETURN NEW;
    END IF;
    NEW.ended_at := statement_timestamp();
    NEW.ended_xid := pg_current_xact_id();
    NEW.end_reason := CASE
        WHEN OLD.moving AND NEW.end_reason = 'ttl' THEN 'ttl'
        WHEN OLD.status = 'stopping' AND OLD.cause IN ('drain_deadline', 'drain_move') THEN 'drain'
        WHEN OLD.status = 'stopping' OR NEW.cause IN ('client', 'sql') THEN 'deleted'
        WHEN NEW.end_reason IS NOT NULL THEN NEW.end_reason
        WHEN OLD.status = 'queued' THEN 'queue_timeout'
        WHEN OLD.status = 'creating' THEN 'start_failed'
        WHEN NEW.cause <> 'host' THEN 'host_lost'
        WHEN NEW.started_at IS NULL THEN 'start_failed'
        WHEN NEW.exit_code IS NOT NULL THEN 'exited'
        WHEN NEW.status = 'failed' THEN 'host_lost'
        WHEN NEW.ttl_seconds IS NOT NULL AND NOT NEW.persistent THEN 'ttl'
        ELSE 'exited' END;
    RETURN NEW;
END $$;

CREATE FUNCTION public.note_membership() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
DECLARE
    was_on text := CASE WHEN NOT has_ended(OLD.status) THEN OLD.owner_agent_id END;
    is_on text := CASE WHEN NOT has_ended(NEW.status) THEN NEW.owner_agent_id END;
BEGIN
    IF has_ended(NEW.status) THEN
        DELETE FROM group_members WHERE sandbox_id = NEW.id;
    ELSIF has_ended(OLD.status) IS NOT FALSE OR is_on IS DISTINCT FROM was_on THEN
        INSERT INTO group_members
        VALUES (NEW.id, NEW.project, NEW.group_name, is_on,
                (SELECT place_of(a, NEW.spread) FROM agents AS a WHERE a.id = is_on), NEW.moving)
        ON CONFLICT (sandbox_id) DO UPDATE
        SET agent_id = excluded.agent_id, placed_in = excluded.placed_in,
            is_on_its_way = excluded.is_on_its_way;
    ELSIF NEW.moving OR is_serving(NEW) THEN
        UPDATE group_members SET is_on_its_way = NEW.moving
        WHERE sandbox_id = NEW.id AND is_on_its_way <> NEW.moving;
    END IF;
    IF is_on IS DISTINCT FROM was_on THEN
        UPDATE agents SET members_xid = pg_current_xact_id()
        WHERE id IN (was_on, is_on) AND members_xid IS DISTINCT FROM pg_current_xact_id();
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION public.note_refused_hosts(claims json, most integer) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF NOT pg_try_advisory_xact_lock(7431, 0) THEN
        RETURN;
    END IF;
    DELETE FROM refused_hosts WHERE agent_id NOT IN (SELECT agent_id FROM hosts_being_refused());
    UPDATE refused_hosts SET reason = c.value, last_seen_at = statement_timestamp()
    FROM json_each_text(claims) AS c WHERE agent_id = c.key;
    INSERT INTO refused_hosts (agent_id, reason)
    SELECT c.key, c.value FROM json_each_text(claims) AS c
    WHERE c.key NOT IN (SELECT agent_id FROM refused_hosts)
      AND (SELECT is_live(l) FROM agent_leases AS l WHERE l.agent_id = c.key COLLATE "C") IS NOT TRUE
    LIMIT greatest(0, most - (SELECT count(*) FROM refused_hosts));
END $$;

CREATE FUNCTION public.note_unannounced_controller() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM note_controller(NEW.ticked_by, '0.1.0');
    RETURN NULL;
END $$;

CREATE FUNCTION public.offer_flags(controller text, is_starting boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    mine jsonb := (
        SELECT c.flags FROM controllers AS c, timers AS t
        WHERE c.name = controller AND t.only_row AND t.set_by = 'flags' AND c.flags <> timers_now()
          AND (is_starting OR c.seen_at > c.live_since + c.live_for));
BEGIN
    IF mine IS NOT NULL AND is_starting THEN
        UPDATE controllers SET live_for = '0' WHERE name = ANY (ARRAY(
            SELECT name FROM controllers AS c
            WHERE is_at_work(c) AND NOT EXISTS (SELECT FROM pg_stat_get_activity(c.backend_pid))
            FOR NO KEY UPDATE SKIP LOCKED));
    END IF;
    IF mine IS NULL OR flags_are_contested(mine, is_starting) THEN
        RETURN;
    END IF;
    PERFORM FROM fleet WHERE only_row FOR NO KEY UPDATE SKIP LOCKED;
    IF FOUND AND (SELECT set_by = 'flags' FROM timers WHERE only_row)
       AND NOT flags_are_contested(mine, is_starting) THEN
        PERFORM change_timers(mine, 'flags', NULL, NULL);
    END IF;
END $$;

CREATE FUNCTION public.owner_lacks_features(s public.sandboxes) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT lacks_features(a, needed_features(s))
    FROM agents AS a WHERE a.id = s.owner_agent_id
$$;

CREATE FUNCTION public.page(documents json[], cursors text[], size integer) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT format('{"items":[%s],"next":%s}', string_agg(document, ',' ORDER BY place),
                  CASE WHEN cardinality(cursors) > count(*) THEN to_json(cursors[count(*)])::text
                       ELSE 'null' END)
    FROM (SELECT d.document::text, d.place,
                 sum(octet_length(d.document::text)) OVER (ORDER BY d.place)
                     - octet_length(d.document::text) AS bytes_before
          FROM unnest(documents[:size]) WITH ORDINALITY AS d (document, place)
          WHERE d.document IS NOT NULL) AS sized
    WHERE bytes_before < page_bytes()
$$;

CREATE FUNCTION public.page_bytes() RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN ((4 * 1024) * 1024);

CREATE FUNCTION public.timing(name text) RETURNS interval
    LANGUAGE sql STABLE
    RETURN ((public.timing_ms(name))::double precision * '00:00:00.001'::interval);

CREATE FUNCTION public.penalty_end() RETURNS timestamp with time zone
    LANGUAGE sql STABLE
    RETURN (statement_timestamp() + ((3)::double precision * public.timing('lease_ttl'::text)));

CREATE FUNCTION public.place_of(a public.agents, spread text) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT CASE spread WHEN 'host' THEN a.id WHEN 'region' THEN nullif(a.region, '')
                       ELSE a.labels ->> spread END
$$;

CREATE FUNCTION public.policy_for_host(on_host_loss text, replace_when text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN (replace_when = ANY (ARRAY['confirmed'::text, 'silent'::text])) THEN 'keep'::text ELSE on_host_loss END;

CREATE FUNCTION public.power_fence_document(a public.agents, l public.agent_leases) RETURNS json
    LANGUAGE sql STABLE
    AS $$
    SELECT json_build_object('ip', p.ip, 'ipport', p.ipport, 'plug', p.plug,
                             'under_way', is_under_way(p), 'failure', p.failure,
                             'obstacle', power_fence_obstacle(a, l))
    FROM power_fences AS p
    WHERE p.agent_id = a.id AND (has_target(p) OR p.attempt IS NOT NULL OR p.failure IS NOT NULL)
$$;

CREATE FUNCTION public.power_fence_obstacle(a public.agents, l public.agent_leases) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT CASE
        WHEN EXISTS (SELECT FROM sandboxes AS s
                     WHERE s.owner_agent_id = a.id AND NOT has_ended(s.status)
                       AND s.on_host_loss = 'keep') THEN 'keep_sandboxes'
        WHEN EXISTS (SELECT FROM orphans AS o WHERE o.agent_id = a.id) THEN 'orphans'
        WHEN a.has_unmanaged_work THEN 'unmanaged_work'
        WHEN EXISTS (SELECT FROM sandboxes AS s
                     WHERE s.owner_agent_id = a.id AND NOT has_ended(s.status)
                       AND s.holder <> l.holder
                       AND (needs_confirmation(s, l) OR NOT is_overdue(s, l))) THEN 'earlier_holder'
    END
$$;

CREATE FUNCTION public.project_document(owner text) RETURNS json
    LANGUAGE sql STABLE
    AS $$
    SELECT json_strip_nulls(json_build_object(
        'name', owner, 'share', coalesce(p.share, 1), 'cpu', p.cpu, 'memory_mb', p.memory_mb,
        'disk_mb', p.disk_mb, 'resources', p.resources, 'sandboxes', p.sandboxes, 'queued', p.queued,
        'used', json_build_object(
            'cpu', coalesce(u.cpu, 0), 'memory_mb', coalesce(u.memory_mb, 0),
            'disk_mb', coalesce(u.disk_mb, 0), 'resources', coalesce(u.resources, '{}'),
            'sandboxes', coalesce(u.sandboxes, 0), 'queued', coalesce(u.queued, 0))))
    FROM (SELECT) AS one
    LEFT JOIN projects AS p ON p.name = owner
    LEFT JOIN project_use AS u ON u.project = owner
$$;

CREATE FUNCTION public.project_for(project text, all_projects boolean) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN COALESCE(project, CASE WHEN all_projects THEN 'default'::text ELSE NULL::text END);

CREATE FUNCTION public.queued_until(s public.sandboxes) RETURNS timestamp with time zone
    LANGUAGE sql STABLE
    AS $$
    SELECT s.created_at + s.queue_seconds * interval '1 second'
$$;

CREATE FUNCTION public.record_restart() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
BEGIN
    INSERT INTO events (kind, agent_id, sandbox_id, project, lease_gen, cause, actor, detail)
    SELECT kind, NEW.owner_agent_id, NEW.id, NEW.project, NEW.lease_gen,
           CASE WHEN by_controller() THEN 'host' ELSE 'sql' END, NEW.actor,
           detail || jsonb_build_object('fencing_token', NEW.fencing_token)
    FROM (VALUES (NEW.restarts > coalesce(OLD.restarts, 0), 'sandbox_restarted',
                  jsonb_build_object('restarts', NEW.restarts)),
                 (NEW.exits > coalesce(OLD.exits, 0), 'sandbox_exited',
                  coalesce(NEW.last_exit - 'at', '{}') || jsonb_build_object('exits', NEW.exits))
         ) AS news (happened, kind, detail)
    WHERE happened;
    RETURN NULL;
END $$;

CREATE FUNCTION public.record_sandbox() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
DECLARE
    kind text := 'sandbox_status';
    -- A placement's generation is its copy's token, but an adopted copy keeps the one that it had.
    detail jsonb := jsonb_build_object(
        'from', OLD.status, 'to', NEW.status, 'exit_code', NEW.exit_code, 'detail', NEW.detail,
        'fencing_token', CASE NEW.cause WHEN 'adopted' THEN NEW.fencing_token END);
BEGIN
    IF NEW.fencing_token <> OLD.fencing_token AND OLD.owner_agent_id IS NOT NULL THEN
        kind := 'sandbox_moved';
        detail := detail || jsonb_build_object('from_agent_id', OLD.owner_agent_id);
    ELSIF NEW.status = OLD.status THEN
        kind := 'sandbox_lifecycle';
        detail := jsonb_build_object('ttl_seconds', NEW.ttl_seconds, 'persistent', NEW.persistent);
    END IF;
    INSERT INTO events (kind, agent_id, sandbox_id, project, lease_gen, cause, actor, detail)
    VALUES (kind, NEW.owner_agent_id, NEW.id, NEW.project, NEW.lease_gen,
            CASE WHEN kind = 'sandbox_lifecycle' AND by_controller() THEN 'client'
                 ELSE coalesce(NEW.cause, 'sql') END,
            NEW.actor, jsonb_strip_nulls(detail));

    -- The row is its host's verdict, so it must stay until that host has seen the copy go.
    IF OLD.status NOT IN ('queued', 'creating') AND NOT has_ended(OLD.status) AND OLD.holder IS NOT NULL
       AND (kind = 'sandbox_moved' OR NEW.holder IS NULL OR has_ended(NEW.status))
       AND NEW.cause NOT IN ('host', 'host_fault') THEN
        INSERT INTO left_copies
        SELECT agent_id, OLD.id, OLD.fencing_token, lease_gen
        FROM agent_leases WHERE agent_id = OLD.owner_agent_id
        ON CONFLICT DO NOTHING;
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION public.record_serving() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
BEGIN
    IF is_serving(NEW) THEN
        INSERT INTO serving_sandboxes VALUES (NEW.id, NEW.project, NEW.group_name) ON CONFLICT DO NOTHING;
    ELSIF is_serving(OLD) THEN
        DELETE FROM serving_sandboxes WHERE sandbox_id = NEW.id;
    ELSE
        RETURN NULL;
    END IF;
    INSERT INTO events (kind, agent_id, sandbox_id, project, lease_gen, cause, actor, detail)
    VALUES ('sandbox_serving', OLD.owner_agent_id, NEW.id, NEW.project, NEW.lease_gen,
            CASE WHEN NEW.status = OLD.status THEN 'host' ELSE coalesce(NEW.cause, 'sql') END, NEW.actor,
            jsonb_build_object('serving', is_serving(NEW),
                               'endpoints', coalesce(NEW.endpoints, OLD.endpoints)));
    RETURN NULL;
END $$;

CREATE FUNCTION public.record_silence() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
BEGIN
    INSERT INTO silences (agent_id, duration, clock_ms)
    SELECT NEW.agent_id, NEW.renewed_at - OLD.renewed_at, fleet_clock_ms()
    WHERE NEW.renewed_at - OLD.renewed_at > 2 * timing('longest_interval');
    RETURN NULL;
END $$;

CREATE FUNCTION public.record_usage() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
DECLARE
    had_copy boolean := OLD.owner_agent_id IS NOT NULL AND OLD.holder IS NOT NULL
                        AND NOT has_ended(OLD.status);
    has_copy boolean := NEW.holder IS NOT NULL AND NOT has_ended(NEW.status);
    is_same_copy boolean := had_copy AND has_copy AND NEW.fencing_token = OLD.fencing_token;
    -- An adopted copy took over when its host says that it started.
    changed_at timestamptz := CASE WHEN NEW.cause = 'adopted' AND NEW.placed_at > OLD.placed_at
                                   THEN NEW.placed_at ELSE statement_timestamp() END;
BEGIN
    NEW.lost_during := lost_times(OLD.lost_during, OLD.status, OLD.updated_at);
    IF had_copy AND NEW.cause NOT IN ('host', 'client', 'sql', 'operator', 'adopted',
                                      'drain_move', 'drain_deadline') THEN
        NEW.lost_during := coalesce(NEW.lost_during, '{}')
                           + tstzmultirange(tstzrange(lost_since(OLD, NEW.cause), NULL));
    ELSIF NEW.cause IN ('host', 'adopted') AND NEW.lost_during IS NOT NULL THEN
        NEW.lost_during := NEW.lost_during * tstzmultirange(tstzrange(NULL, statement_timestamp()));
    END IF;

    IF had_copy AND NOT is_same_copy THEN
        INSERT INTO ended_copies
        VALUES (OLD.id, OLD.fencing_token, OLD.project, OLD.owner_agent_id, OLD.cpu, OLD.memory_mb,
                OLD.disk_mb, OLD.resources, usage_metadata(OLD.metadata), OLD.placed_at,
                greatest(OLD.placed_at, changed_at), NEW.lost_during);
    END IF;
    IF has_copy AND NOT is_same_copy THEN
        NEW.placed_at := changed_at;
        NEW.lost_during := NULL;
    END IF;
    RETURN NEW;
END $$;

CREATE FUNCTION public.refuse() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE EXCEPTION '% on % is refused: %', TG_OP, TG_TABLE_NAME, TG_ARGV[0]
        USING HINT = TG_ARGV[1];
END $$;

CREATE FUNCTION public.renewed_ttl(l public.agent_leases, lease_ttl interval) RETURNS interval
    LANGUAGE sql STABLE
    AS $$
    SELECT greatest(lease_ttl, least(l.ttl, l.expires_at - statement_timestamp()))
$$;

CREATE FUNCTION public.request_bytes(command jsonb, env jsonb, metadata jsonb, labels jsonb) RETURNS integer
    LANGUAGE sql STABLE
    RETURN octet_length(concat(command, env, metadata, labels));

CREATE FUNCTION public.require_logic_version(needed integer, feature text) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    older text;
BEGIN
    UPDATE schema_logic SET least_version = needed, required_by = feature
    WHERE only_row AND least_version < needed;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    SELECT string_agg(DISTINCT c.version, ', ') INTO older
    FROM controllers AS c, fleet AS f
    WHERE c.logic_version < needed AND c.seen_at > statement_timestamp() - f.lease_ttl;
    IF older IS NOT NULL THEN
        RAISE EXCEPTION '% cannot be used while a controller of Tenure % runs; upgrade that first',
            feature, older USING ERRCODE = 'TN001';
    END IF;
END $$;

CREATE FUNCTION public.reserve_inserted() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
BEGIN
    UPDATE agents AS a
    SET cpu_reserved = a.cpu_reserved + d.cpu,
        memory_mb_reserved = a.memory_mb_reserved + d.memory_mb,
        disk_mb_reserved = a.disk_mb_reserved + d.disk_mb,
        net_slots_reserved = a.net_slots_reserved + d.net_slots,
        resources_used = coalesce(add_resources(a.resources_used, d.resources), a.resources_used),
        changed_xid = pg_current_xact_id()
    FROM (SELECT owner_agent_id, sum(cpu) AS cpu, sum(memory_mb) AS memory_mb,
                 coalesce(sum(disk_mb), 0) AS disk_mb,
                 count(*) AS net_slots, sum_resources(resources) AS resources
          FROM new_rows WHERE NOT has_ended(status) GROUP BY owner_agent_id) AS d
    WHERE a.id = d.owner_agent_id;

    INSERT INTO events (kind, agent_id, sandbox_id, project, lease_gen, cause, actor, detail)
    SELECT 'sandbox_status', owner_agent_id, id, project, lease_gen, coalesce(cause, 'sql'), actor,
           jsonb_strip_nulls(jsonb_build_object(
               'to', status, 'fencing_token', CASE cause WHEN 'adopted' THEN fencing_token END))
    FROM new_rows;
    RETURN NULL;
END $$;

CREATE FUNCTION public.reserve_kept_files() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
BEGIN
    UPDATE agents AS a
    SET disk_mb_reserved = a.disk_mb_reserved + coalesce(NEW.disk_mb, -OLD.disk_mb)
    WHERE a.id = coalesce(NEW.agent_id, OLD.agent_id) AND coalesce(NEW.disk_mb, OLD.disk_mb) > 0;
    PERFORM add_to_account(s.project, 0, 0, coalesce(NEW.disk_mb, -OLD.disk_mb), NULL, 0, 0)
    FROM sandboxes AS s
    WHERE s.id = coalesce(NEW.sandbox_id, OLD.sandbox_id) AND coalesce(NEW.disk_mb, OLD.disk_mb) > 0;
    RETURN NULL;
END $$;

CREATE FUNCTION public.reserve_updated() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
BEGIN
    UPDATE agents AS a
    SET cpu_reserved = a.cpu_reserved + d.cpu,
        memory_mb_reserved = a.memory_mb_reserved + d.memory_mb,
        disk_mb_reserved = a.disk_mb_reserved + d.disk_mb,
        net_slots_reserved = a.net_slots_reserved + d.net_slots,
        resources_used = coalesce(add_resources(a.resources_used, d.resources), a.resources_used),
        changed_xid = pg_current_xact_id()
    FROM (SELECT owner_agent_id, sum(cpu) AS cpu, sum(memory_mb) AS memory_mb,
                 coalesce(sum(disk_mb), 0) AS disk_mb,
                 sum(net_slots) AS net_slots, sum_resources(resources) AS resources
          FROM (SELECT owner_agent_id, cpu, memory_mb, disk_mb, 1 AS net_slots, resources
                FROM new_rows WHERE NOT has_ended(status)
                UNION ALL
                SELECT owner_agent_id, -cpu, -memory_mb, -disk_mb, -1, negate_resources(resources)
                FROM old_rows WHERE NOT has_ended(status)) AS changes
          GROUP BY owner_agent_id) AS d
    WHERE a.id = d.owner_agent_id
      AND (d.net_slots <> 0 OR d.cpu <> 0 OR d.memory_mb <> 0 OR d.disk_mb <> 0
           OR d.resources <> '{}');
    RETURN NULL;
END $$;

CREATE FUNCTION public.resources_fit(wanted jsonb, used jsonb, total jsonb) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN (NOT (EXISTS (SELECT FROM jsonb_each(resources_fit.wanted) jsonb_each(key, value) WHERE (((jsonb_each.value)::numeric + COALESCE(((resources_fit.used -> jsonb_each.key))::numeric, (0)::numeric)) > COALESCE(((resources_fit.total -> jsonb_each.key))::numeric, (0)::numeric)))));

CREATE FUNCTION public.resources_within(totals jsonb, limits jsonb, wanted jsonb) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN (NOT (EXISTS (SELECT FROM jsonb_object_keys(resources_within.wanted) name(name) WHERE (((resources_within.totals -> name.name))::numeric > ((resources_within.limits -> name.name))::numeric))));

CREATE FUNCTION public.restored_request(o public.orphans, project text) RETURNS jsonb
    LANGUAGE sql STABLE
    AS $_$
    SELECT CASE WHEN o.project = $2 THEN k.request ELSE limits_of_request(k.request) END
    FROM orphan_requests AS k
    WHERE k.agent_id = o.agent_id AND k.sandbox_id = o.sandbox_id AND is_described(o)
$_$;

CREATE FUNCTION public.sandbox_bytes(s public.sandboxes) RETURNS integer
    LANGUAGE sql STABLE
    AS $$
    SELECT 500 + coalesce(s.request_bytes, request_bytes(s.command, s.env, s.metadata, s.labels))
$$;

CREATE FUNCTION public.sandbox_document(s public.sandboxes) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT concat(
        '{"id":', to_json(s.id), ',"status":"', s.status, '"',
        json_member('owner_agent_id', s.owner_agent_id), ',"lease_gen":', s.lease_gen,
        ',"fencing_token":', s.fencing_token, json_member('project', s.project),
        json_member('template', s.template), ',"cpu":', s.cpu, ',"memory_mb":', s.memory_mb,
        ',"disk_mb":' || s.disk_mb::text, ',"features":' || s.features::text,
        ',"resources":', coalesce(s.resources::text, '{}'), json_member('region', s.region),
        json_member('group', s.group_name), json_member('spread', s.spread),
        ',"labels":', coalesce(s.labels::text, '{}'),
        ',"stream_memory":', (s.stream_memory IS TRUE)::text, json_member('command', s.command),
        ',"env":', coalesce(s.env::text, '{}'), json_member('ttl_seconds', s.ttl_seconds),
        ',"persistent":', s.persistent::text, json_member('on_host_loss', s.on_host_loss),
        CASE WHEN s.on_host_loss = 'replace'
             THEN ',"replace_when":"' || coalesce(s.replace_when, 'frozen') || '"' END,
        ',"grace_seconds":', s.grace_seconds, ',"metadata":', coalesce(s.metadata::text, '{}'),
        ',"queue_seconds":' || s.queue_seconds::text, ',"priority":' || s.priority::text,
        ',"refusal":' || s.refusal::text,
        ',"restart":"' || s.restart || '"', ',"stop_grace_seconds":' || s.stop_grace_seconds::text,
        CASE WHEN s.restart IS NOT NULL OR s.exits IS NOT NULL THEN concat(
            ',"restarts":', coalesce(s.restarts, 0), ',"restarting":', is_restarting(s)::text,
            ',"last_exit":' || s.last_exit::text, json_member('restarted_at', s.restarted_at)) END,
        json_member('adopted', nullif(s.adopted, false)), ',"moves":', s.moves,
        json_member('exit_code', s.exit_code), json_member('boot_ms', s.boot_ms),
        json_member('detail', s.detail), json_member('cause', s.cause),
        json_member('created_at', s.created_at), json_member('started_at', s.started_at),
        json_member('end_reason', s.end_reason),
        json_member('ended_at', CASE WHEN has_ended(s.status) THEN coalesce(s.ended_at, s.updated_at) END),
        CASE WHEN s.keep_files_seconds IS NOT NULL THEN concat(
            ',"keep_files_seconds":', s.keep_files_seconds,
            json_member('files_kept_until', files_kept_until(s))) END,
        CASE WHEN s.ports IS NOT NULL THEN concat(
            ',"ports":', s.ports, ',"endpoints":', coalesce(s.endpoints::text, '[]'),
            ',"serving":', is_serving(s)::text) END,
        json_member('updated_at', s.updated_at),
        '}')
$$;

CREATE FUNCTION public.sandbox_document(s public.sandboxes, redacted boolean) RETURNS json
    LANGUAGE sql STABLE
    AS $$
    SELECT CASE WHEN redacted THEN (sandbox_document(s)::jsonb - 'env')::json
                ELSE sandbox_document(s)::json END
$$;

CREATE FUNCTION public.seconds_lost(lost_during tstzmultirange, since timestamp with time zone, until timestamp with time zone) RETURNS numeric
    LANGUAGE sql IMMUTABLE STRICT
    RETURN (SELECT sum(EXTRACT(epoch FROM (upper(spell.spell) - lower(spell.spell)))) AS sum FROM unnest((seconds_lost.lost_during * tstzmultirange(tstzrange(seconds_lost.since, seconds_lost.until)))) spell(spell));

CREATE FUNCTION public.sees_host_faults() RETURNS boolean
    LANGUAGE sql STABLE
    RETURN ((NOT public.by_controller()) OR (public.controller_logic_version() > 0));

CREATE FUNCTION public.short_digest(words text, digits integer) RETURNS text
    LANGUAGE sql STABLE
    RETURN "left"(encode(sha256(convert_to(COALESCE(words, ''::text), 'UTF8'::name)), 'hex'::text), digits);

CREATE FUNCTION public.snapshot_in(page_cursor text) RETURNS pg_snapshot
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    RETURN nullif(split_part(page_cursor, '!', 2), '')::pg_snapshot;
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END $$;

CREATE FUNCTION public.stamp_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    NEW.changed_xid := pg_current_xact_id();
    RETURN NEW;
END $$;

CREATE FUNCTION public.stamp_project(owner text) RETURNS void
    LANGUAGE sql
    AS $$
    SELECT add_to_account(owner, 0, 0, 0, NULL, 0, 0)
$$;

CREATE FUNCTION public.status_after_reclaim(s public.sandboxes, l public.agent_leases) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT CASE
        WHEN s.status = 'stopping' AND s.moving AND needs_confirmation(s, l) THEN 'stopping'
        WHEN s.status = 'stopping' THEN CASE WHEN s.moving THEN 'lost' ELSE 'deleted' END
        WHEN s.status = 'creating' THEN CASE WHEN awaits_room(s) THEN 'creating' ELSE 'failed' END
        WHEN s.on_host_loss = 'keep' AND (l.confirmed_dead OR s.holder IS DISTINCT FROM l.holder)
            THEN 'failed'
        ELSE 'lost'
    END
$$;

CREATE FUNCTION public.takes_command(s public.sandboxes, kind text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT CASE WHEN kind = 'logs' THEN s.status NOT IN ('creating', 'lost') AND s.holder IS NOT NULL
                                        AND (s.started_at IS NOT NULL OR s.cause = 'host')
                WHEN kind = 'read' THEN s.status IN ('running', 'stopping') OR has_ended(s.status)
                WHEN kind = 'confirm' THEN s.status NOT IN ('queued', 'deleted', 'failed')
                                           AND s.holder IS NOT NULL
                WHEN kind IN ('pause', 'resume', 'stats') THEN s.status IN ('running', 'paused')
                ELSE s.status = 'running' END
$$;

CREATE FUNCTION public.tick_ms_of(renew_interval_ms bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN GREATEST((50)::bigint, (renew_interval_ms / 20));

CREATE FUNCTION public.timers_now() RETURNS jsonb
    LANGUAGE sql STABLE
    AS $$
    SELECT to_jsonb(t) - 'only_row' - 'set_by' FROM timers AS t WHERE only_row
$$;

CREATE FUNCTION public.timers_work_together(wanted jsonb) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN ((((wanted -> 'lease_ttl_ms'::text))::bigint >= (3 * ((wanted -> 'renew_interval_ms'::text))::bigint)) AND ((2 * ((wanted -> 'stale_after_ms'::text))::bigint) > (3 * ((wanted -> 'renew_interval_ms'::text))::bigint)));

CREATE FUNCTION public.token_document(t public.tokens) RETURNS json
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    IF t.expires_at IS NOT NULL AND by_controller() THEN
        PERFORM admit_controller();
    END IF;
    RETURN json_strip_nulls(json_build_object(
        'name', t.name, 'role', t.role, 'agent_id', t.agent_id, 'project', t.project,
        'ephemeral', t.ephemeral, 'created_at', t.created_at, 'expires_at', t.expires_at,
        'revoked_at', t.revoked_at));
END $$;

CREATE UNLOGGED TABLE public.commands (
    id text NOT NULL COLLATE pg_catalog."C",
    changed_xid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    sandbox_id text NOT NULL COLLATE pg_catalog."C",
    fencing_token bigint NOT NULL,
    agent_id text NOT NULL COLLATE pg_catalog."C",
    holder text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    payload text NOT NULL,
    claim_by timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    claim_gen bigint,
    attempt text,
    heard_at timestamp with time zone,
    last_seq bigint DEFAULT 0 NOT NULL,
    output_bytes bigint DEFAULT 0 NOT NULL,
    result text
);
ALTER TABLE ONLY public.commands ALTER COLUMN payload SET STORAGE EXTERNAL;
ALTER TABLE ONLY public.commands ALTER COLUMN result SET STORAGE EXTERNAL;
COMMENT ON TABLE public.commands IS 'Execs, transfers, pauses and resumes that are under way. Unlogged.';
COMMENT ON COLUMN public.commands.id IS 'The command.';
COMMENT ON COLUMN public.commands.changed_xid IS 'The transaction that added it or its output.';
COMMENT ON COLUMN public.commands.sandbox_id IS 'The sandbox.';
COMMENT ON COLUMN public.commands.fencing_token IS 'The copy.';
COMMENT ON COLUMN public.commands.agent_id IS 'Its host.';
COMMENT ON COLUMN public.commands.holder IS 'Hash of the boot of that host.';
COMMENT ON COLUMN public.commands.kind IS 'What to do.';
COMMENT ON COLUMN public.commands.payload IS 'What the claim answers.';
COMMENT ON COLUMN public.commands.claim_by IS 'It is withdrawn if it is still unclaimed then.';
COMMENT ON COLUMN public.commands.expires_at IS 'Nobody waits for it after this.';
COMMENT ON COLUMN public.commands.claim_gen IS 'The generation under which it was claimed.';
COMMENT ON COLUMN public.commands.attempt IS 'Lets that one claim be repeated.';
COMMENT ON COLUMN public.commands.heard_at IS 'The last word from its host.';
COMMENT ON COLUMN public.commands.last_seq IS 'The last piece of output.';
COMMENT ON COLUMN public.commands.output_bytes IS 'Output so far, in base64.';
COMMENT ON COLUMN public.commands.result IS 'As the host posted it.';

CREATE FUNCTION public.topic_of(c public.commands) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT CASE WHEN c.claim_gen IS NULL THEN 'host ' || c.agent_id ELSE 'command ' || c.id END
$$;

CREATE FUNCTION public.topics_of(e public.events) RETURNS text[]
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT ARRAY['events', 'sandbox ' || e.sandbox_id, 'host ' || e.agent_id,
                 'host ' || (e.detail ->> 'from_agent_id'), 'events ' || e.project,
                 CASE WHEN e.kind = 'sandbox_serving' THEN 'endpoints ' || e.project END,
                 CASE WHEN e.kind <> 'sandbox_status' OR has_ended(e.detail ->> 'to') THEN 'room' END]
$$;

CREATE FUNCTION public.try_lock_group(owner text, name text) RETURNS boolean
    LANGUAGE sql
    RETURN pg_try_advisory_xact_lock(7423, hashtext(((owner || '/'::text) || name)));

CREATE FUNCTION public.unlist_former_holder() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
BEGIN
    UPDATE sandboxes SET accepting = false
    WHERE id = ANY (ARRAY(SELECT id FROM sandboxes
                          WHERE owner_agent_id = OLD.agent_id AND holder = OLD.holder
                            AND NOT has_ended(status) AND accepting
                          FOR NO KEY UPDATE SKIP LOCKED));
    RETURN NULL;
END $$;

CREATE FUNCTION public.urgent_topics_of(e public.events) RETURNS text[]
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT CASE WHEN is_left_for_poll(e) IS NOT TRUE THEN topics_of(e)
                WHEN e.detail ->> 'to' = 'running' THEN array_remove(topics_of(e), 'host ' || e.agent_id) END
$$;

CREATE FUNCTION public.usage_between(since timestamp with time zone, until timestamp with time zone) RETURNS TABLE(sandbox_id text, fencing_token bigint, project text, agent_id text, metadata jsonb, cpu_seconds numeric, memory_mb_seconds numeric, lost_cpu_seconds numeric, lost_memory_mb_seconds numeric)
    LANGUAGE sql STABLE
    AS $$
    SELECT c.sandbox_id, c.fencing_token, c.project, c.agent_id, c.metadata,
           c.cpu * (t.seconds - t.lost), c.memory_mb * (t.seconds - t.lost),
           c.cpu * t.lost, c.memory_mb * t.lost
    FROM public.sandbox_usage AS c,
    LATERAL (SELECT greatest(c.started_at, since) AS first,
                    least(coalesce(c.ended_at, statement_timestamp()), until) AS last) AS cut,
    LATERAL (SELECT extract(epoch FROM cut.last - cut.first) AS seconds,
                    coalesce(public.seconds_lost(c.lost_during, cut.first, cut.last), 0) AS lost) AS t
    WHERE (c.ended_at IS NULL OR c.ended_at > since) AND cut.first < cut.last
$$;

CREATE FUNCTION public.usage_metadata(metadata jsonb) RETURNS jsonb
    LANGUAGE sql IMMUTABLE STRICT
    RETURN (SELECT jsonb_object_agg(jsonb_each_text.key, jsonb_each_text.value) AS jsonb_object_agg FROM jsonb_each_text(usage_metadata.metadata) jsonb_each_text(key, value) WHERE (octet_length(jsonb_each_text.value) <= 256));

CREATE FUNCTION public.withdraw_features() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
BEGIN
    IF by_controller() THEN
        NEW.features := NULL;
        NEW.disk_mb_total := 0;
        NEW.disk_mb_unaccounted := 0;
        NEW.disk_shrank_at := statement_timestamp();
    END IF;
    RETURN NEW;
END $$;

CREATE AGGREGATE public.sum_resources(jsonb) (
    SFUNC = public.add_resources,
    STYPE = jsonb
);

CREATE UNLOGGED TABLE public.command_output (
    command_id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    stream text NOT NULL,
    data text NOT NULL
);
ALTER TABLE ONLY public.command_output ALTER COLUMN data SET STORAGE EXTERNAL;
COMMENT ON TABLE public.command_output IS 'Output on its way to a caller. Unlogged.';
COMMENT ON COLUMN public.command_output.command_id IS 'The command.';
COMMENT ON COLUMN public.command_output.seq IS 'Its place in order.';
COMMENT ON COLUMN public.command_output.stream IS 'stdout or stderr.';
COMMENT ON COLUMN public.command_output.data IS 'In base64.';

CREATE TABLE public.ended_copies (
    sandbox_id text NOT NULL COLLATE pg_catalog."C",
    fencing_token bigint NOT NULL,
    project text NOT NULL,
    agent_id text NOT NULL COLLATE pg_catalog."C",
    cpu numeric NOT NULL,
    memory_mb bigint NOT NULL,
    disk_mb bigint,
    resources jsonb,
    metadata jsonb,
    started_at timestamp with time zone NOT NULL,
    ended_at timestamp with time zone NOT NULL,
    lost_during tstzmultirange
);
COMMENT ON TABLE public.ended_copies IS 'What each copy reserved, and when. Tenure never removes a row; you may. See the view sandbox_usage.';
COMMENT ON COLUMN public.ended_copies.sandbox_id IS 'The sandbox.';
COMMENT ON COLUMN public.ended_copies.fencing_token IS 'The copy.';
COMMENT ON COLUMN public.ended_copies.project IS 'Its project.';
COMMENT ON COLUMN public.ended_copies.agent_id IS 'Its host.';
COMMENT ON COLUMN public.ended_copies.cpu IS 'Reserved.';
COMMENT ON COLUMN public.ended_copies.memory_mb IS 'Reserved.';
COMMENT ON COLUMN public.ended_copies.disk_mb IS 'Reserved.';
COMMENT ON COLUMN public.ended_copies.resources IS 'Reserved.';
COMMENT ON COLUMN public.ended_copies.metadata IS 'The sandbox''s, less any value of over 256 bytes.';
COMMENT ON COLUMN public.ended_copies.started_at IS 'Its placement.';
COMMENT ON COLUMN public.ended_copies.ended_at IS 'When it ended, or its sandbox left the host.';
COMMENT ON COLUMN public.ended_copies.lost_during IS 'The times at which its host was lost.';

CREATE TABLE public.event_numbering (
    only_row boolean DEFAULT true NOT NULL,
    last_id bigint DEFAULT 0 NOT NULL,
    pruned_id bigint DEFAULT 0 NOT NULL,
    numbered_as_of pg_snapshot DEFAULT '1:1:'::pg_snapshot NOT NULL,
    pruned_xid xid8,
    CONSTRAINT event_numbering_only_row_check CHECK (only_row)
)
WITH (fillfactor='10');
COMMENT ON TABLE public.event_numbering IS 'One row: how far events have been numbered and pruned.';
COMMENT ON COLUMN public.event_numbering.only_row IS 'Keeps the table to one row.';
COMMENT ON COLUMN public.event_numbering.last_id IS 'The highest id given.';
COMMENT ON COLUMN public.event_numbering.pruned_id IS 'The highest id removed.';
COMMENT ON COLUMN public.event_numbering.numbered_as_of IS 'Events that this snapshot sees have ids.';
COMMENT ON COLUMN public.event_numbering.pruned_xid IS 'The latest transaction among the events that were last removed.';

ALTER TABLE public.events ALTER COLUMN recorded ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.events_recorded_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.fleet (
    only_row boolean DEFAULT true NOT NULL,
    clock_ms bigint DEFAULT 0 NOT NULL,
    ticked_by text,
    next_reclaim_ms bigint DEFAULT 0 NOT NULL,
    hosts_forgotten bigint DEFAULT 0 NOT NULL,
    brake_mode text DEFAULT 'auto'::text NOT NULL,
    brake_tripped boolean DEFAULT false NOT NULL,
    brake_engaged boolean GENERATED ALWAYS AS (((brake_mode = 'hold'::text) OR ((brake_mode = 'auto'::text) AND brake_tripped))) STORED NOT NULL,
    brake_rearms boolean DEFAULT false NOT NULL,
    braked_ms bigint DEFAULT 0 NOT NULL,
    renew_interval interval DEFAULT '00:00:10'::interval NOT NULL,
    lease_ttl interval DEFAULT '00:01:00'::interval NOT NULL,
    stale_after interval DEFAULT '00:00:30'::interval NOT NULL,
    forgotten_gen bigint,
    CONSTRAINT fleet_brake_mode_check CHECK ((brake_mode = ANY (ARRAY['auto'::text, 'hold'::text, 'release'::text]))),
    CONSTRAINT fleet_only_row_check CHECK (only_row)
)
WITH (fillfactor='10');
COMMENT ON TABLE public.fleet IS 'One row: the fleet clock, the brake, and the thresholds in force.';
COMMENT ON COLUMN public.fleet.only_row IS 'Keeps the table to one row.';
COMMENT ON COLUMN public.fleet.clock_ms IS 'The fleet clock: time during which a controller could reach the database and the brake was off.';
COMMENT ON COLUMN public.fleet.ticked_by IS 'The controller that last stepped the clock.';
COMMENT ON COLUMN public.fleet.next_reclaim_ms IS 'The fleet clock at which the rate limit lets the next host be reclaimed.';
COMMENT ON COLUMN public.fleet.hosts_forgotten IS 'Tells controllers to read all hosts afresh.';
COMMENT ON COLUMN public.fleet.brake_mode IS 'auto, hold or release.';
COMMENT ON COLUMN public.fleet.brake_tripped IS 'More than half of the counted hosts, and at least three, are silent.';
COMMENT ON COLUMN public.fleet.brake_engaged IS 'The clock stands still.';
COMMENT ON COLUMN public.fleet.brake_rearms IS 'A release goes back to auto once the brake is no longer tripped.';
COMMENT ON COLUMN public.fleet.braked_ms IS 'How long the brake has held while some host still renewed.';
COMMENT ON COLUMN public.fleet.renew_interval IS 'A copy of the one in timers.';
COMMENT ON COLUMN public.fleet.lease_ttl IS 'A copy of the one in timers.';
COMMENT ON COLUMN public.fleet.stale_after IS 'The one in force: that in timers, or a longer one that still holds.';
COMMENT ON COLUMN public.fleet.forgotten_gen IS 'The highest generation issued to any host that has been forgotten.';

CREATE TABLE public.former_holders (
    agent_id text NOT NULL COLLATE pg_catalog."C",
    holder text NOT NULL COLLATE pg_catalog."C",
    horizon_ms bigint NOT NULL,
    fenced_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    confirmed_off boolean
);
COMMENT ON TABLE public.former_holders IS 'Earlier boots of a host that still own sandboxes.';
COMMENT ON COLUMN public.former_holders.agent_id IS 'The host.';
COMMENT ON COLUMN public.former_holders.holder IS 'Hash of the boot.';
COMMENT ON COLUMN public.former_holders.horizon_ms IS 'Its last horizon, from which the grace of its sandboxes counts.';
COMMENT ON COLUMN public.former_holders.fenced_at IS 'When its last lease ended.';
COMMENT ON COLUMN public.former_holders.confirmed_off IS 'It had been confirmed dead when the next holder came.';

CREATE TABLE public.former_timers (
    until_ms bigint NOT NULL,
    renew_interval_ms bigint NOT NULL,
    lease_ttl_ms bigint NOT NULL,
    stale_after_ms bigint NOT NULL
);
COMMENT ON TABLE public.former_timers IS 'Timers that have been replaced, and whose margins may still be needed.';
COMMENT ON COLUMN public.former_timers.until_ms IS 'The fleet clock by which every grant made under them has run out.';
COMMENT ON COLUMN public.former_timers.renew_interval_ms IS 'As it was in timers.';
COMMENT ON COLUMN public.former_timers.lease_ttl_ms IS 'As it was in timers.';
COMMENT ON COLUMN public.former_timers.stale_after_ms IS 'As it was in timers.';

CREATE TABLE public.group_members (
    sandbox_id text NOT NULL COLLATE pg_catalog."C",
    project text NOT NULL,
    group_name text NOT NULL,
    agent_id text COLLATE pg_catalog."C",
    placed_in text,
    is_on_its_way boolean NOT NULL
);
COMMENT ON TABLE public.group_members IS 'The unfinished sandboxes that have a group, kept by a trigger. See members_of.';
COMMENT ON COLUMN public.group_members.sandbox_id IS 'The sandbox.';
COMMENT ON COLUMN public.group_members.project IS 'Its project.';
COMMENT ON COLUMN public.group_members.group_name IS 'Its group.';
COMMENT ON COLUMN public.group_members.agent_id IS 'Its owner; NULL while it is queued.';
COMMENT ON COLUMN public.group_members.placed_in IS 'What its spread came to when it was put on that host, for the audit.';
COMMENT ON COLUMN public.group_members.is_on_its_way IS 'It has been stopped for a move, or replaced, and has not served since.';

CREATE VIEW public.host_capacity AS
 SELECT agents.id,
    agents.region,
    agents.cpu_total,
    trim_scale(agents.cpu_reserved) AS cpu_reserved,
    trim_scale(agents.cpu_unaccounted) AS cpu_unaccounted,
    trim_scale((agents.cpu_total - agents.cpu_used)) AS cpu_free,
    agents.memory_mb_total,
    agents.memory_mb_reserved,
    agents.memory_mb_unaccounted,
    (agents.memory_mb_total - agents.memory_mb_used) AS memory_mb_free,
    (agents.net_slots_total - agents.net_slots_used) AS net_slots_free,
    agents.resources,
    agents.resources_used,
    agents.disk_mb_total,
    agents.disk_mb_reserved,
    agents.disk_mb_unaccounted,
    ((agents.disk_mb_total - agents.disk_mb_reserved) - agents.disk_mb_unaccounted) AS disk_mb_free
   FROM public.agents;
COMMENT ON VIEW public.host_capacity IS 'What each host offers, has reserved, uses otherwise, and has free.';

CREATE TABLE public.templates (
    name text NOT NULL COLLATE pg_catalog."C",
    cpu numeric NOT NULL,
    memory_mb bigint NOT NULL,
    disk_mb bigint,
    CONSTRAINT templates_cpu_check CHECK ((cpu > (0)::numeric)),
    CONSTRAINT templates_disk_mb_check CHECK ((disk_mb > 0)),
    CONSTRAINT templates_memory_mb_check CHECK ((memory_mb > 0))
);
COMMENT ON TABLE public.templates IS 'Default sizes for templates. The templates themselves are files on hosts.';
COMMENT ON COLUMN public.templates.name IS 'As hosts list it among their artifacts.';
COMMENT ON COLUMN public.templates.cpu IS 'For requests that name none.';
COMMENT ON COLUMN public.templates.memory_mb IS 'For requests that name none.';
COMMENT ON COLUMN public.templates.disk_mb IS 'For requests that name none; NULL for no limit.';

CREATE VIEW public.host_standing AS
 SELECT a.id,
    a.region,
    COALESCE(public.host_exclusion(a.*, l.*, f.stale_after, NULL::text, NULL::jsonb, (t.name COLLATE "default"), NULL::boolean, 'keep'::text, public.needed_features(NULL::jsonb, t.disk_mb)),
        CASE
            WHEN (public.host_has_room(a.*, COALESCE(t.cpu, public.default_cpu()), (COALESCE(t.memory_mb, public.default_memory_mb()))::numeric, (1)::bigint, NULL::jsonb) AND public.host_has_disk(a.*, (t.disk_mb)::numeric)) THEN 'eligible'::text
            ELSE 'insufficient_capacity'::text
        END) AS verdict,
    (NOT public.is_fresh(a.*, f.stale_after)) AS stale,
    (NOT public.is_live(l.*)) AS fenced,
    a.draining,
    date_trunc('milliseconds'::text, (statement_timestamp() - NULLIF(a.heartbeat_at, '1970-01-01 00:00:00+00'::timestamp with time zone))) AS heartbeat_age,
    date_trunc('milliseconds'::text, (NULLIF(l.expires_at, '1970-01-01 00:00:00+00'::timestamp with time zone) - statement_timestamp())) AS lease_remaining,
    l.ended AS lease_ended_by,
    ( SELECT string_agg(h.name, ', '::text ORDER BY h.name) AS string_agg
           FROM public.drain_holds h
          WHERE (h.agent_id = a.id)) AS holds,
    a.net_slots_reserved AS sandboxes
   FROM (((public.agents a
     JOIN public.agent_leases l ON ((l.agent_id = a.id)))
     CROSS JOIN public.fleet f)
     LEFT JOIN public.templates t ON ((t.name = 'base'::text)));
COMMENT ON VIEW public.host_standing IS 'Each host as stale, fenced and draining, with its verdict on a default request for the template base.';

CREATE TABLE public.kept_files (
    sandbox_id text NOT NULL COLLATE pg_catalog."C",
    fencing_token bigint NOT NULL,
    agent_id text NOT NULL COLLATE pg_catalog."C",
    disk_mb bigint,
    kept_until timestamp with time zone NOT NULL
);
COMMENT ON TABLE public.kept_files IS 'Ended copies whose files are still on their host. A host removes any that are not here.';
COMMENT ON COLUMN public.kept_files.sandbox_id IS 'The sandbox.';
COMMENT ON COLUMN public.kept_files.fencing_token IS 'The copy.';
COMMENT ON COLUMN public.kept_files.agent_id IS 'The host.';
COMMENT ON COLUMN public.kept_files.disk_mb IS 'Reserved on the host while this row lasts; NULL if the sandbox had no limit.';
COMMENT ON COLUMN public.kept_files.kept_until IS 'No sooner than the host''s own time for removing them.';

CREATE TABLE public.kept_room (
    project text NOT NULL,
    sandbox_id text NOT NULL COLLATE pg_catalog."C",
    agent_id text NOT NULL COLLATE pg_catalog."C"
);
COMMENT ON TABLE public.kept_room IS 'The host on which all controllers keep room for a project. It means nothing while the project has no sandbox waiting.';
COMMENT ON COLUMN public.kept_room.project IS 'The project.';
COMMENT ON COLUMN public.kept_room.sandbox_id IS 'The sandbox for which the host was chosen.';
COMMENT ON COLUMN public.kept_room.agent_id IS 'The host.';

CREATE TABLE public.left_copies (
    agent_id text NOT NULL COLLATE pg_catalog."C",
    sandbox_id text NOT NULL COLLATE pg_catalog."C",
    fencing_token bigint NOT NULL,
    left_at_gen bigint NOT NULL
);
COMMENT ON TABLE public.left_copies IS 'Copies that a host may still have, so that their rows are not pruned.';
COMMENT ON COLUMN public.left_copies.agent_id IS 'The host.';
COMMENT ON COLUMN public.left_copies.sandbox_id IS 'The sandbox.';
COMMENT ON COLUMN public.left_copies.fencing_token IS 'The copy.';
COMMENT ON COLUMN public.left_copies.left_at_gen IS 'An inventory under a later generation can confirm that it has gone.';

CREATE TABLE public.orphan_requests (
    agent_id text NOT NULL COLLATE pg_catalog."C",
    sandbox_id text NOT NULL COLLATE pg_catalog."C",
    request jsonb NOT NULL,
    bytes integer NOT NULL
);
COMMENT ON TABLE public.orphan_requests IS 'What orphans were created as, on their hosts'' word. It has their environments.';
COMMENT ON COLUMN public.orphan_requests.agent_id IS 'The orphan''s host.';
COMMENT ON COLUMN public.orphan_requests.sandbox_id IS 'Its id.';
COMMENT ON COLUMN public.orphan_requests.request IS 'The fields of its create.';
COMMENT ON COLUMN public.orphan_requests.bytes IS 'The size of those as text, which counts towards a limit for the host.';

CREATE TABLE public.project_accounts (
    project text NOT NULL,
    part bigint NOT NULL,
    changed_xid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    cpu numeric NOT NULL,
    memory_mb bigint NOT NULL,
    disk_mb bigint NOT NULL,
    resources jsonb,
    sandboxes bigint NOT NULL,
    queued bigint NOT NULL
)
WITH (fillfactor='20');
COMMENT ON TABLE public.project_accounts IS 'What each project has reserved, in parts that add up to it. See the view project_use.';
COMMENT ON COLUMN public.project_accounts.project IS 'The project.';
COMMENT ON COLUMN public.project_accounts.part IS 'A writer takes any part that is not locked, or adds one.';
COMMENT ON COLUMN public.project_accounts.changed_xid IS 'The transaction that last changed it, or the project''s limits or kept room.';
COMMENT ON COLUMN public.project_accounts.cpu IS 'By its placed, unfinished sandboxes.';
COMMENT ON COLUMN public.project_accounts.memory_mb IS 'Likewise.';
COMMENT ON COLUMN public.project_accounts.disk_mb IS 'Likewise.';
COMMENT ON COLUMN public.project_accounts.resources IS 'Likewise.';
COMMENT ON COLUMN public.project_accounts.sandboxes IS 'How many those are.';
COMMENT ON COLUMN public.project_accounts.queued IS 'How many are queued.';

ALTER TABLE public.project_accounts ALTER COLUMN part ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.project_accounts_part_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE VIEW public.project_use AS
 SELECT project_accounts.project,
    trim_scale(sum(project_accounts.cpu)) AS cpu,
    sum(project_accounts.memory_mb) AS memory_mb,
    sum(project_accounts.disk_mb) AS disk_mb,
    public.add_resources(COALESCE(public.sum_resources(project_accounts.resources), '{}'::jsonb), '{}'::jsonb) AS resources,
    sum(project_accounts.sandboxes) AS sandboxes,
    sum(project_accounts.queued) AS queued
   FROM public.project_accounts
  GROUP BY project_accounts.project;
COMMENT ON VIEW public.project_use IS 'What each project has reserved now, and how many sandboxes it has placed and queued.';

CREATE VIEW public.recent_flaps AS
 SELECT events.agent_id,
    count(*) AS flaps,
    max(events.at) AS last_at,
    max(((events.detail ->> 'seconds'::text))::numeric) AS longest_seconds
   FROM public.events
  WHERE ((events.kind = 'host_flap'::text) AND (events.at > (statement_timestamp() - '1 day'::interval)))
  GROUP BY events.agent_id;
COMMENT ON VIEW public.recent_flaps IS 'Hosts that dropped out and came back within one detection window, in the last day.';

CREATE VIEW public.sandbox_ownership AS
 SELECT s.id,
    s.project,
    s.status,
    s.owner_agent_id,
    s.lease_gen,
    s.fencing_token,
    COALESCE(((s.holder = l.holder) AND public.is_live(l.*)), false) AS owner_may_write,
    s.on_host_loss,
    s.cpu,
    s.memory_mb,
    s.cause,
    s.detail,
    s.updated_at,
    s.disk_mb
   FROM (public.sandboxes s
     JOIN public.agent_leases l ON ((l.agent_id = s.owner_agent_id)))
  WHERE (NOT public.has_ended(s.status));
COMMENT ON VIEW public.sandbox_ownership IS 'Each unfinished sandbox, its owner, and whether that owner may write to it now.';

CREATE VIEW public.sandbox_usage AS
 SELECT c.sandbox_id,
    c.fencing_token,
    c.project,
    c.agent_id,
    c.cpu,
    c.memory_mb,
    c.disk_mb,
    c.resources,
    c.metadata,
    c.started_at,
    c.ended_at,
    c.lost_during,
    (c.cpu * (t.seconds - t.lost)) AS cpu_seconds,
    ((c.memory_mb)::numeric * (t.seconds - t.lost)) AS memory_mb_seconds,
    (c.cpu * t.lost) AS lost_cpu_seconds,
    ((c.memory_mb)::numeric * t.lost) AS lost_memory_mb_seconds
   FROM ( SELECT ended_copies.sandbox_id,
            ended_copies.fencing_token,
            ended_copies.project,
            ended_copies.agent_id,
            ended_copies.cpu,
            ended_copies.memory_mb,
            ended_copies.disk_mb,
            ended_copies.resources,
            ended_copies.metadata,
            ended_copies.started_at,
            ended_copies.ended_at,
            ended_copies.lost_during
           FROM public.ended_copies
        UNION ALL
         SELECT sandboxes.id,
            sandboxes.fencing_token,
            sandboxes.project,
            sandboxes.owner_agent_id,
            sandboxes.cpu,
            sandboxes.memory_mb,
            sandboxes.disk_mb,
            sandboxes.resources,
            public.usage_metadata(sandboxes.metadata) AS usage_metadata,
            sandboxes.placed_at,
            NULL::timestamp with time zone,
            public.lost_times(sandboxes.lost_during, sandboxes.status, sandboxes.updated_at) AS lost_times
           FROM public.sandboxes
          WHERE ((sandboxes.owner_agent_id IS NOT NULL) AND (sandboxes.holder IS NOT NULL) AND (NOT public.has_ended(sandboxes.status)))) c,
    LATERAL ( SELECT EXTRACT(epoch FROM (until.until - c.started_at)) AS seconds,
            COALESCE(public.seconds_lost(c.lost_during, c.started_at, until.until), (0)::numeric) AS lost
           FROM COALESCE(c.ended_at, GREATEST(c.started_at, statement_timestamp())) until(until)) t;
COMMENT ON VIEW public.sandbox_usage IS 'Each copy of a sandbox and what it has reserved so far, with time on a lost host apart. For a period, see usage_between.';

CREATE TABLE public.schema_logic (
    only_row boolean DEFAULT true NOT NULL,
    version integer DEFAULT 0 NOT NULL,
    least_version integer DEFAULT 0 NOT NULL,
    required_by text,
    CONSTRAINT schema_logic_only_row_check CHECK (only_row)
);
COMMENT ON TABLE public.schema_logic IS 'One row: the version of the functions, triggers and views.';
COMMENT ON COLUMN public.schema_logic.only_row IS 'Keeps the table to one row.';
COMMENT ON COLUMN public.schema_logic.version IS 'The version installed. It never goes down.';
COMMENT ON COLUMN public.schema_logic.least_version IS 'A controller with older logic than this is turned away.';
COMMENT ON COLUMN public.schema_logic.required_by IS 'The feature whose use last raised least_version.';

CREATE TABLE public.schema_migrations (
    version integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);
COMMENT ON TABLE public.schema_migrations IS 'The migrations that have been applied.';
COMMENT ON COLUMN public.schema_migrations.version IS 'Its number in sql/migrations.';
COMMENT ON COLUMN public.schema_migrations.applied_at IS 'When.';

CREATE TABLE public.serving_sandboxes (
    sandbox_id text NOT NULL COLLATE pg_catalog."C",
    project text NOT NULL COLLATE pg_catalog."C",
    group_name text COLLATE pg_catalog."C"
);
COMMENT ON TABLE public.serving_sandboxes IS 'The sandboxes that have ports and serve. A trigger keeps it.';
COMMENT ON COLUMN public.serving_sandboxes.sandbox_id IS 'The sandbox.';
COMMENT ON COLUMN public.serving_sandboxes.project IS 'Its project.';
COMMENT ON COLUMN public.serving_sandboxes.group_name IS 'Its group, if any.';

CREATE TABLE public.silences (
    id bigint NOT NULL,
    agent_id text NOT NULL COLLATE pg_catalog."C",
    ended_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    duration interval NOT NULL,
    clock_ms bigint NOT NULL
);
COMMENT ON TABLE public.silences IS 'The last 100,000 gaps of over two intervals between the renewals of a live host.';
COMMENT ON COLUMN public.silences.id IS 'In order.';
COMMENT ON COLUMN public.silences.agent_id IS 'The host.';
COMMENT ON COLUMN public.silences.ended_at IS 'The renewal that ended it.';
COMMENT ON COLUMN public.silences.duration IS 'Since the renewal before.';
COMMENT ON COLUMN public.silences.clock_ms IS 'The fleet clock when it ended.';

ALTER TABLE public.silences ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.silences_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.timers (
    only_row boolean DEFAULT true NOT NULL,
    renew_interval_ms bigint NOT NULL,
    lease_ttl_ms bigint NOT NULL,
    stale_after_ms bigint NOT NULL,
    reclaim_grace_ms bigint DEFAULT 300000 NOT NULL,
    set_by text DEFAULT 'flags'::text NOT NULL,
    CONSTRAINT timers_only_row_check CHECK (only_row),
    CONSTRAINT timers_set_by_check CHECK ((set_by = ANY (ARRAY['flags'::text, 'operator'::text])))
);
COMMENT ON TABLE public.timers IS 'One row: the timers that every controller uses.';
COMMENT ON COLUMN public.timers.only_row IS 'Keeps the table to one row.';
COMMENT ON COLUMN public.timers.renew_interval_ms IS 'How often hosts are told to renew and heartbeat.';
COMMENT ON COLUMN public.timers.lease_ttl_ms IS 'How long a renewal lasts.';
COMMENT ON COLUMN public.timers.stale_after_ms IS 'The heartbeat age at which a host gets no new work.';
COMMENT ON COLUMN public.timers.reclaim_grace_ms IS 'The grace of a new sandbox that asks for none.';
COMMENT ON COLUMN public.timers.set_by IS 'flags, until an operator first sets them; then operator.';

CREATE TABLE public.transitions (
    from_status text NOT NULL,
    to_status text NOT NULL,
    made_by text NOT NULL
);
COMMENT ON TABLE public.transitions IS 'The legal changes of status. The trigger and the statements both read this table.';
COMMENT ON COLUMN public.transitions.from_status IS 'Before.';
COMMENT ON COLUMN public.transitions.to_status IS 'After.';
COMMENT ON COLUMN public.transitions.made_by IS 'Who makes the change.';

ALTER TABLE ONLY public.agent_leases
    ADD CONSTRAINT agent_leases_pkey PRIMARY KEY (agent_id);

ALTER TABLE ONLY public.agents
    ADD CONSTRAINT agents_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.command_output
    ADD CONSTRAINT command_output_pkey PRIMARY KEY (command_id, seq);

ALTER TABLE ONLY public.commands
    ADD CONSTRAINT commands_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.controllers
    ADD CONSTRAINT controllers_pkey PRIMARY KEY (name);

ALTER TABLE ONLY public.drain_holds
    ADD CONSTRAINT drain_holds_pkey PRIMARY KEY (agent_id, name);

ALTER TABLE ONLY public.event_numbering
    ADD CONSTRAINT event_numbering_pkey PRIMARY KEY (only_row);

ALTER TABLE ONLY public.fleet
    ADD CONSTRAINT fleet_pkey PRIMARY KEY (only_row);

ALTER TABLE ONLY public.former_holders
    ADD CONSTRAINT former_holders_pkey PRIMARY KEY (agent_id, holder);

ALTER TABLE ONLY public.former_timers
    ADD CONSTRAINT former_timers_pkey PRIMARY KEY (until_ms);

ALTER TABLE ONLY public.group_members
    ADD CONSTRAINT group_members_pkey PRIMARY KEY (sandbox_id);

ALTER TABLE ONLY public.kept_files
    ADD CONSTRAINT kept_files_pkey PRIMARY KEY (sandbox_id, fencing_token);

ALTER TABLE ONLY public.kept_room
    ADD CONSTRAINT kept_room_pkey PRIMARY KEY (project);

ALTER TABLE ONLY public.left_copies
    ADD CONSTRAINT left_copies_pkey PRIMARY KEY (agent_id, sandbox_id, fencing_token);

ALTER TABLE ONLY public.orphan_requests
    ADD CONSTRAINT orphan_requests_pkey PRIMARY KEY (agent_id, sandbox_id);

ALTER TABLE ONLY public.orphans
    ADD CONSTRAINT orphans_pkey PRIMARY KEY (agent_id, sandbox_id);

ALTER TABLE ONLY public.power_fences
    ADD CONSTRAINT power_fences_pkey PRIMARY KEY (agent_id);

ALTER TABLE ONLY public.project_accounts
    ADD CONSTRAINT project_accounts_pkey PRIMARY KEY (project, part);

ALTER TABLE ONLY public.projects
    ADD CONSTRAINT projects_pkey PRIMARY KEY (name);

ALTER TABLE ONLY public.refused_hosts
    ADD CONSTRAINT refused_hosts_pkey PRIMARY KEY (agent_id);

ALTER TABLE public.sandboxes
    ADD CONSTRAINT sandboxes_owner_check CHECK ((public.has_ended(status) OR ((status = 'queued'::text) = (owner_agent_id IS NULL)))) NOT VALID;

ALTER TABLE ONLY public.sandboxes
    ADD CONSTRAINT sandboxes_pkey PRIMARY KEY (id);

ALTER TABLE public.sandboxes
    ADD CONSTRAINT sandboxes_status_check CHECK ((status = ANY (ARRAY['queued'::text, 'creating'::text, 'starting'::text, 'running'::text, 'paused'::text, 'lost'::text, 'stopping'::text, 'deleted'::text, 'failed'::text]))) NOT VALID;

ALTER TABLE ONLY public.schema_logic
    ADD CONSTRAINT schema_logic_pkey PRIMARY KEY (only_row);

ALTER TABLE ONLY public.schema_migrations
    ADD CONSTRAINT schema_migrations_pkey PRIMARY KEY (version);

ALTER TABLE ONLY public.serving_sandboxes
    ADD CONSTRAINT serving_sandboxes_pkey PRIMARY KEY (sandbox_id);

ALTER TABLE ONLY public.silences
    ADD CONSTRAINT silences_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.templates
    ADD CONSTRAINT templates_pkey PRIMARY KEY (name);

ALTER TABLE ONLY public.timers
    ADD CONSTRAINT timers_pkey PRIMARY KEY (only_row);

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_hash_key UNIQUE (hash);

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (name);

ALTER TABLE ONLY public.transitions
    ADD CONSTRAINT transitions_pkey PRIMARY KEY (from_status, to_status, made_by);

CREATE INDEX commands_by_transaction ON public.commands USING btree (changed_xid);

CREATE INDEX commands_unclaimed ON public.commands USING btree (agent_id) WHERE (claim_gen IS NULL);

CREATE INDEX drain_holds_evicting ON public.drain_holds USING btree (agent_id) WHERE (move OR (deadline IS NOT NULL));

CREATE INDEX ended_copies_by_end ON public.ended_copies USING btree (ended_at);

CREATE INDEX events_by_transaction ON public.events USING btree (xid);

CREATE UNIQUE INDEX events_in_order ON public.events USING btree (id) WHERE (id IS NOT NULL);

CREATE INDEX events_of_host ON public.events USING btree (agent_id, id) WHERE (id IS NOT NULL);

CREATE INDEX events_of_kind ON public.events USING btree (kind, id) WHERE ((id IS NOT NULL) AND (kind <> 'sandbox_status'::text));

CREATE INDEX events_of_project ON public.events USING btree (project, id) WHERE ((id IS NOT NULL) AND (project IS NOT NULL));

CREATE INDEX events_of_sandbox ON public.events USING btree (sandbox_id) WHERE (id IS NOT NULL);

CREATE INDEX group_members_by_group ON public.group_members USING btree (group_name, project, agent_id);

CREATE INDEX group_members_of_host ON public.group_members USING btree (agent_id);

CREATE INDEX group_members_on_their_way ON public.group_members USING btree (group_name, project) WHERE is_on_its_way;

CREATE INDEX kept_files_by_end ON public.kept_files USING btree (kept_until);

CREATE INDEX kept_files_of_host ON public.kept_files USING btree (agent_id);

CREATE INDEX left_copies_of_sandbox ON public.left_copies USING btree (sandbox_id);

CREATE INDEX orphans_by_sandbox ON public.orphans USING btree (sandbox_id);

CREATE INDEX sandboxes_awaited ON public.sandboxes USING btree (claim_by) WHERE ((status = 'creating'::text) AND (claim_by IS NOT NULL));

CREATE INDEX sandboxes_between_hosts ON public.sandboxes USING btree (placed_at) WHERE ((holder IS NULL) AND (NOT public.has_ended(status)));

CREATE INDEX sandboxes_ended ON public.sandboxes USING btree (updated_at) WHERE public.has_ended(status);

CREATE INDEX sandboxes_owned ON public.sandboxes USING btree (owner_agent_id) WHERE (NOT public.has_ended(status));

CREATE INDEX serving_sandboxes_by_group ON public.serving_sandboxes USING btree (project, group_name);

CREATE INDEX tokens_expiring ON public.tokens USING btree (expires_at) WHERE ((expires_at IS NOT NULL) AND (revoked_at IS NULL));

CREATE INDEX tokens_of_host ON public.tokens USING btree (agent_id) WHERE (agent_id IS NOT NULL);

CREATE INDEX tokens_revoked ON public.tokens USING btree (revoked_at) WHERE (revoked_at IS NOT NULL);

CREATE TRIGGER account_inserted AFTER INSERT ON public.sandboxes REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION public.account_inserted();

CREATE TRIGGER account_updated AFTER UPDATE ON public.sandboxes REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION public.account_updated();

CREATE TRIGGER admit_writer BEFORE INSERT ON public.commands FOR EACH STATEMENT WHEN ((public.by_controller() AND (public.controller_logic_version() = 0))) EXECUTE FUNCTION public.admit_writer();

CREATE TRIGGER admit_writer BEFORE UPDATE ON public.fleet FOR EACH STATEMENT WHEN ((public.by_controller() AND (public.controller_logic_version() = 0))) EXECUTE FUNCTION public.admit_writer();

CREATE TRIGGER admit_writer BEFORE INSERT OR DELETE ON public.templates FOR EACH STATEMENT WHEN ((public.by_controller() AND (public.controller_logic_version() = 0))) EXECUTE FUNCTION public.admit_writer();

CREATE TRIGGER admit_writer BEFORE INSERT ON public.tokens FOR EACH STATEMENT WHEN ((public.by_controller() AND (public.controller_logic_version() = 0))) EXECUTE FUNCTION public.admit_writer();

CREATE TRIGGER complete_grant BEFORE UPDATE OF horizon_ms ON public.agent_leases FOR EACH ROW WHEN ((public.by_controller() AND (public.controller_logic_version() = 0))) EXECUTE FUNCTION public.complete_grant();

CREATE TRIGGER drain_by_hand AFTER UPDATE OF draining ON public.agents FOR EACH ROW WHEN (((new.draining <> old.draining) AND (NOT public.by_controller()))) EXECUTE FUNCTION public.drain_by_hand();

CREATE TRIGGER drop_misjudged_step BEFORE UPDATE OF ticked_by ON public.fleet FOR EACH ROW WHEN ((public.by_controller() AND (public.controller_logic_version() = 0))) EXECUTE FUNCTION public.drop_misjudged_step();

CREATE TRIGGER forget_bar BEFORE UPDATE OF barred ON public.agent_leases FOR EACH ROW WHEN ((NOT new.barred)) EXECUTE FUNCTION public.forget_bar();

CREATE TRIGGER forget_endpoints BEFORE UPDATE ON public.sandboxes FOR EACH ROW WHEN (((new.ports IS NOT NULL) AND ((new.fencing_token <> old.fencing_token) OR (new.holder IS NULL) OR public.has_ended(new.status)))) EXECUTE FUNCTION public.forget_endpoints();

CREATE TRIGGER forget_kept_files AFTER DELETE ON public.agent_leases FOR EACH ROW EXECUTE FUNCTION public.lose_kept_files();

CREATE TRIGGER guard_confirmed BEFORE UPDATE ON public.sandboxes FOR EACH ROW WHEN (((new.replace_when IS DISTINCT FROM old.replace_when) OR ((old.replace_when = 'confirmed'::text) AND (((new.holder IS DISTINCT FROM old.holder) OR (new.fencing_token IS DISTINCT FROM old.fencing_token)) OR (new.owner_agent_id IS DISTINCT FROM old.owner_agent_id))))) EXECUTE FUNCTION public.guard_confirmed();

CREATE TRIGGER guard_inserted_generations AFTER INSERT ON public.sandboxes REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION public.guard_generations();

CREATE TRIGGER guard_one_owner AFTER UPDATE ON public.sandboxes REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT WHEN ((NOT public.by_controller())) EXECUTE FUNCTION public.guard_one_owner();

CREATE TRIGGER guard_sandbox BEFORE UPDATE ON public.sandboxes FOR EACH ROW EXECUTE FUNCTION public.guard_sandbox();

CREATE TRIGGER guard_updated_generations AFTER UPDATE ON public.sandboxes REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION public.guard_generations();

CREATE TRIGGER inherit_generation BEFORE INSERT ON public.agent_leases FOR EACH ROW EXECUTE FUNCTION public.inherit_generation();

CREATE TRIGGER keep_generation AFTER DELETE ON public.agent_leases FOR EACH ROW EXECUTE FUNCTION public.keep_generation();

CREATE TRIGGER lose_kept_files AFTER UPDATE OF holder ON public.agent_leases FOR EACH ROW WHEN ((new.holder <> old.holder)) EXECUTE FUNCTION public.lose_kept_files();

CREATE TRIGGER note_ending BEFORE UPDATE OF status ON public.sandboxes FOR EACH ROW WHEN ((public.has_ended(new.status) <> public.has_ended(old.status))) EXECUTE FUNCTION public.note_ending();

CREATE TRIGGER note_membership AFTER INSERT OR UPDATE ON public.sandboxes FOR EACH ROW WHEN ((new.group_name IS NOT NULL)) EXECUTE FUNCTION public.note_membership();

CREATE TRIGGER note_unannounced_controller AFTER UPDATE OF ticked_by ON public.fleet FOR EACH ROW WHEN ((public.by_controller() AND (public.controller_logic_version() = 0))) EXECUTE FUNCTION public.note_unannounced_controller();

CREATE TRIGGER record_restart AFTER UPDATE OF exits, restarts ON public.sandboxes FOR EACH ROW WHEN ((new.exits IS NOT NULL)) EXECUTE FUNCTION public.record_restart();

CREATE TRIGGER record_sandbox AFTER UPDATE ON public.sandboxes FOR EACH ROW WHEN (((((new.status IS DISTINCT FROM old.status) OR (new.fencing_token IS DISTINCT FROM old.fencing_token)) OR (new.ttl_seconds IS DISTINCT FROM old.ttl_seconds)) OR (new.persistent IS DISTINCT FROM old.persistent))) EXECUTE FUNCTION public.record_sandbox();

CREATE TRIGGER record_serving AFTER UPDATE ON public.sandboxes FOR EACH ROW WHEN (((new.ports IS NOT NULL) AND (((new.status IS DISTINCT FROM old.status) OR (new.accepting IS DISTINCT FROM old.accepting)) OR (new.endpoints IS DISTINCT FROM old.endpoints)))) EXECUTE FUNCTION public.record_serving();

CREATE TRIGGER record_silence AFTER UPDATE OF horizon_ms ON public.agent_leases FOR EACH ROW WHEN ((((new.renewed_at - old.renewed_at) > ('00:00:00.002'::interval * (NULLIF(current_setting('tenure.renew_interval_ms'::text, true), ''::text))::double precision)) AND (new.holder = old.holder) AND (old.released_gen < old.term) AND (COALESCE(old.ended, 'expired'::text) = ANY (ARRAY['expired'::text, 'reclaimed'::text])))) EXECUTE FUNCTION public.record_silence();

CREATE TRIGGER record_usage BEFORE UPDATE ON public.sandboxes FOR EACH ROW WHEN (((new.fencing_token <> old.fencing_token) OR ((new.status <> old.status) AND ((old.status <> ALL (ARRAY['creating'::text, 'starting'::text])) OR (new.status <> ALL (ARRAY['starting'::text, 'running'::text])))))) EXECUTE FUNCTION public.record_usage();

CREATE TRIGGER refuse_change BEFORE UPDATE ON public.tokens FOR EACH ROW WHEN (((old.revoked_at IS NOT NULL) OR (new.revoked_at IS NULL))) EXECUTE FUNCTION public.refuse('a token can only be revoked, once', 'Make a new one with `tenure token create`.');

CREATE TRIGGER refuse_direct_change BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.drain_holds FOR EACH STATEMENT WHEN (((NOT public.by_controller()) AND (pg_trigger_depth() = 0))) EXECUTE FUNCTION public.refuse('agents.draining would no longer match the holds', 'Use POST /v1/agents/{id}/drain and /undrain.');

CREATE TRIGGER refuse_direct_change BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.former_timers FOR EACH STATEMENT WHEN ((NOT public.by_controller())) EXECUTE FUNCTION public.refuse('hosts may still rely on these margins', 'They end by themselves; see `tenure timing`.');

CREATE TRIGGER refuse_direct_change BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.group_members FOR EACH STATEMENT WHEN (((NOT public.by_controller()) AND (pg_trigger_depth() = 0))) EXECUTE FUNCTION public.refuse('the rows must match the sandboxes', 'A sandbox leaves its group when it ends.');

CREATE TRIGGER refuse_direct_change BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.kept_files FOR EACH STATEMENT WHEN (((NOT public.by_controller()) AND (pg_trigger_depth() = 0))) EXECUTE FUNCTION public.refuse('the rows must match what hosts keep', 'Free files with DELETE /v1/sandboxes/{id}/kept-files.');

CREATE TRIGGER refuse_direct_change BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.power_fences FOR EACH STATEMENT WHEN ((NOT public.by_controller())) EXECUTE FUNCTION public.refuse('a fence agent may be at work on the host', 'Use PUT /v1/agents/{id}/fence-target.');

CREATE TRIGGER refuse_direct_change BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.projects FOR EACH STATEMENT WHEN ((NOT public.by_controller())) EXECUTE FUNCTION public.refuse('controllers would not see the change', 'Use PUT /v1/projects/{name}.');

CREATE TRIGGER refuse_direct_change BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.timers FOR EACH STATEMENT WHEN ((NOT public.by_controller())) EXECUTE FUNCTION public.refuse('hosts that have not heard of the change need the old margins', 'Use `tenure timing`.');

CREATE TRIGGER refuse_going_back BEFORE UPDATE ON public.agent_leases FOR EACH ROW WHEN (((new.lease_gen < old.lease_gen) OR (new.horizon_ms < old.horizon_ms))) EXECUTE FUNCTION public.refuse('a generation or a horizon never goes back', 'End a lease with POST /v1/agents/{id}/fence.');

CREATE TRIGGER refuse_removal BEFORE DELETE OR TRUNCATE ON public.agent_leases FOR EACH STATEMENT WHEN ((NOT public.by_controller())) EXECUTE FUNCTION public.refuse('a host may still be acting on its lease', 'End a lease with POST /v1/agents/{id}/fence.');

CREATE TRIGGER refuse_removal BEFORE DELETE OR TRUNCATE ON public.agents FOR EACH STATEMENT WHEN ((NOT public.by_controller())) EXECUTE FUNCTION public.refuse('a host may still own sandboxes', 'Forget a host with DELETE /v1/agents/{id}.');

CREATE TRIGGER refuse_removal BEFORE DELETE OR TRUNCATE ON public.sandboxes FOR EACH STATEMENT WHEN ((NOT public.by_controller())) EXECUTE FUNCTION public.refuse('a row belongs to its owner, and removing it would not stop the workload on that host', 'To stop one: UPDATE sandboxes SET status = ''stopping'' WHERE id = ... AND owner_agent_id = ... AND lease_gen <= ...; the controller prunes ended rows.');

CREATE TRIGGER refuse_removal BEFORE DELETE OR TRUNCATE ON public.tokens FOR EACH STATEMENT EXECUTE FUNCTION public.refuse('controllers would go on accepting the token', 'Use `tenure token revoke NAME`.');

CREATE TRIGGER reserve_inserted AFTER INSERT ON public.sandboxes REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION public.reserve_inserted();

CREATE TRIGGER reserve_kept_files AFTER INSERT OR DELETE ON public.kept_files FOR EACH ROW EXECUTE FUNCTION public.reserve_kept_files();

CREATE TRIGGER reserve_updated AFTER UPDATE ON public.sandboxes REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION public.reserve_updated();

CREATE TRIGGER stamp_change BEFORE UPDATE ON public.agent_leases FOR EACH ROW WHEN ((new.changed_xid <> pg_current_xact_id())) EXECUTE FUNCTION public.stamp_change();

CREATE TRIGGER stamp_change BEFORE UPDATE ON public.agents FOR EACH ROW WHEN ((new.changed_xid <> pg_current_xact_id())) EXECUTE FUNCTION public.stamp_change();

CREATE TRIGGER unlist_former_holder AFTER UPDATE OF holder ON public.agent_leases FOR EACH ROW WHEN ((new.holder <> old.holder)) EXECUTE FUNCTION public.unlist_former_holder();

CREATE TRIGGER withdraw_features BEFORE UPDATE OF cpu_total ON public.agents FOR EACH ROW WHEN ((COALESCE(current_setting('tenure.logic_version'::text, true), ''::text) = ''::text)) EXECUTE FUNCTION public.withdraw_features();

ALTER TABLE ONLY public.command_output
    ADD CONSTRAINT command_output_command_id_fkey FOREIGN KEY (command_id) REFERENCES public.commands(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.orphan_requests
    ADD CONSTRAINT orphan_requests_agent_id_sandbox_id_fkey FOREIGN KEY (agent_id, sandbox_id) REFERENCES public.orphans(agent_id, sandbox_id) ON DELETE CASCADE;
