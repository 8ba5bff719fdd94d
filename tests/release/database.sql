--
-- PostgreSQL database dump
--

\restrict dods9655zfkQBDPxO9EfehUv3fmezMrVPb1kywHJaUw8zAoBeWDpyLUwKaePo9J

-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: add_resources(jsonb, jsonb); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.add_resources(a jsonb, b jsonb) RETURNS jsonb
    LANGUAGE sql IMMUTABLE STRICT
    RETURN (SELECT COALESCE(jsonb_object_agg(sums.key, sums.amount), '{}'::jsonb) AS "coalesce" FROM (SELECT parts.key, trim_scale(sum((parts.value)::numeric)) AS amount FROM (SELECT jsonb_each.key, jsonb_each.value FROM jsonb_each(add_resources.a) jsonb_each(key, value) UNION ALL SELECT jsonb_each.key, jsonb_each.value FROM jsonb_each(add_resources.b) jsonb_each(key, value)) parts GROUP BY parts.key) sums WHERE (sums.amount <> (0)::numeric));


--
-- Name: by_controller(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.by_controller() RETURNS boolean
    LANGUAGE sql STABLE
    RETURN (COALESCE(current_setting('tenure.controller'::text, true), ''::text) = 'on'::text);


--
-- Name: fleet_clock_ms(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.fleet_clock_ms() RETURNS bigint
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    RETURN (SELECT clock_ms FROM fleet WHERE only_row);
END $$;


--
-- Name: has_ended(text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.has_ended(status text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN (status = ANY (ARRAY['deleted'::text, 'failed'::text]));


--
-- Name: timing_ms(text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.timing_ms(name text) RETURNS bigint
    LANGUAGE sql STABLE
    RETURN (current_setting((('tenure.'::text || name) || '_ms'::text)))::bigint;


--
-- Name: has_passed(numeric); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.has_passed(moment_ms numeric) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN ((public.fleet_clock_ms())::numeric > (moment_ms + ((3 * public.timing_ms('tick'::text)))::numeric));


--
-- Name: timing(text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.timing(name text) RETURNS interval
    LANGUAGE sql STABLE
    RETURN ((public.timing_ms(name))::double precision * '00:00:00.001'::interval);


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: agents; Type: TABLE; Schema: public; Owner: -
--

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
    out_since timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone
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


--
-- Name: TABLE agents; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON TABLE public.agents IS 'Each host: whether it is there, and what it offers.';


--
-- Name: COLUMN agents.id; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.id IS 'The host.';


--
-- Name: COLUMN agents.changed_xid; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.changed_xid IS 'The transaction that last changed the row.';


--
-- Name: COLUMN agents.region; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.region IS 'From its last heartbeat.';


--
-- Name: COLUMN agents.heartbeat_at; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.heartbeat_at IS 'Its last heartbeat; the epoch if its holder has sent none.';


--
-- Name: COLUMN agents.holder; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.holder IS 'Hash of the holder that sent that heartbeat.';


--
-- Name: COLUMN agents.draining; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.draining IS 'Some hold in drain_holds stands.';


--
-- Name: COLUMN agents.cpu_total; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.cpu_total IS 'CPUs offered.';


--
-- Name: COLUMN agents.cpu_reserved; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.cpu_reserved IS 'By its unfinished sandboxes.';


--
-- Name: COLUMN agents.cpu_unaccounted; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.cpu_unaccounted IS 'Used on the host by something else.';


--
-- Name: COLUMN agents.cpu_used; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.cpu_used IS 'Reserved plus unaccounted.';


--
-- Name: COLUMN agents.memory_mb_total; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.memory_mb_total IS 'Memory offered.';


--
-- Name: COLUMN agents.memory_mb_reserved; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.memory_mb_reserved IS 'By its unfinished sandboxes.';


--
-- Name: COLUMN agents.memory_mb_unaccounted; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.memory_mb_unaccounted IS 'Used on the host by something else.';


--
-- Name: COLUMN agents.memory_mb_used; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.memory_mb_used IS 'Reserved plus unaccounted.';


--
-- Name: COLUMN agents.net_slots_total; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.net_slots_total IS 'Network slots offered.';


--
-- Name: COLUMN agents.net_slots_reserved; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.net_slots_reserved IS 'One for each unfinished sandbox.';


--
-- Name: COLUMN agents.net_slots_unaccounted; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.net_slots_unaccounted IS 'Used on the host by something else.';


--
-- Name: COLUMN agents.net_slots_used; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.net_slots_used IS 'Reserved plus unaccounted.';


--
-- Name: COLUMN agents.resources; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.resources IS 'Custom resources offered.';


--
-- Name: COLUMN agents.resources_used; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.resources_used IS 'Custom resources reserved.';


--
-- Name: COLUMN agents.labels; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.labels IS 'From its last heartbeat.';


--
-- Name: COLUMN agents.artifacts; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.artifacts IS 'The templates that it can start.';


--
-- Name: COLUMN agents.stream_memory; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.stream_memory IS 'It loads guest memory on demand.';


--
-- Name: COLUMN agents.can_freeze; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.can_freeze IS 'It can freeze a copy by itself, which replace sandboxes need.';


--
-- Name: COLUMN agents.penalised_until; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.penalised_until IS 'It is scored last until then, for failing or ignoring starts.';


--
-- Name: COLUMN agents.shrank_at; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.shrank_at IS 'When it last offered less than before. What was placed earlier may no longer fit.';


--
-- Name: COLUMN agents.stale_noted; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.stale_noted IS 'It was found stale, and stays so until its next heartbeat.';


--
-- Name: COLUMN agents.out_since; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agents.out_since IS 'Since when it has been stale or fenced; the epoch if that was planned.';


--
-- Name: is_fresh(public.agents); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.is_fresh(a public.agents) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN ((NOT (a).stale_noted) AND ((a).heartbeat_at > (statement_timestamp() - public.timing('stale_after'::text))));


--
-- Name: agent_leases; Type: TABLE; Schema: public; Owner: -
--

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
    confirmed_dead boolean DEFAULT false NOT NULL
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


--
-- Name: TABLE agent_leases; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON TABLE public.agent_leases IS 'Each host: whether it may act. Its row is locked first, by everything that decides.';


--
-- Name: COLUMN agent_leases.agent_id; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agent_leases.agent_id IS 'The host.';


--
-- Name: COLUMN agent_leases.changed_xid; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agent_leases.changed_xid IS 'The transaction that last changed the row.';


--
-- Name: COLUMN agent_leases.lease_gen; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agent_leases.lease_gen IS 'The latest generation issued to it.';


--
-- Name: COLUMN agent_leases.expires_at; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agent_leases.expires_at IS 'When the lease ends or ended; the epoch if it never had one.';


--
-- Name: COLUMN agent_leases.renewed_at; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agent_leases.renewed_at IS 'Its last renewal, or request refused with lease_held.';


--
-- Name: COLUMN agent_leases.horizon_ms; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agent_leases.horizon_ms IS 'The fleet clock until which its holder may believe that it has the lease.';


--
-- Name: COLUMN agent_leases.released_gen; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agent_leases.released_gen IS 'The last generation of the last term that was released.';


--
-- Name: COLUMN agent_leases.term; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agent_leases.term IS 'The first generation of its latest term.';


--
-- Name: COLUMN agent_leases.holder; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agent_leases.holder IS 'Hash of the boot that has or last had the lease.';


--
-- Name: COLUMN agent_leases.ended; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agent_leases.ended IS 'Why the term is over; NULL while it is open, or has only just expired.';


--
-- Name: COLUMN agent_leases.barred; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agent_leases.barred IS 'An operator has fenced it.';


--
-- Name: COLUMN agent_leases.confirmed_dead; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.agent_leases.confirmed_dead IS 'An operator has said that it is off.';


--
-- Name: is_live(public.agent_leases); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.is_live(l public.agent_leases) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN (((l).ended IS NULL) AND ((l).expires_at > statement_timestamp()));


--
-- Name: former_holders; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.former_holders (
    agent_id text NOT NULL COLLATE pg_catalog."C",
    holder text NOT NULL COLLATE pg_catalog."C",
    horizon_ms bigint NOT NULL
);


--
-- Name: TABLE former_holders; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON TABLE public.former_holders IS 'Earlier boots of a host that still own sandboxes.';


--
-- Name: COLUMN former_holders.agent_id; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.former_holders.agent_id IS 'The host.';


--
-- Name: COLUMN former_holders.holder; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.former_holders.holder IS 'Hash of the boot.';


--
-- Name: COLUMN former_holders.horizon_ms; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.former_holders.horizon_ms IS 'Its last horizon, from which the grace of its sandboxes counts.';


--
-- Name: sandboxes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.sandboxes (
    id text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL,
    owner_agent_id text NOT NULL COLLATE pg_catalog."C",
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
    CONSTRAINT sandboxes_status_check CHECK ((status = ANY (ARRAY['creating'::text, 'starting'::text, 'running'::text, 'paused'::text, 'lost'::text, 'stopping'::text, 'deleted'::text, 'failed'::text])))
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


--
-- Name: TABLE sandboxes; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON TABLE public.sandboxes IS 'Each workload, and who may write to it. Scope changes by owner_agent_id and lease_gen.';


--
-- Name: COLUMN sandboxes.id; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.id IS 'The sandbox.';


--
-- Name: COLUMN sandboxes.status; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.status IS 'See transitions.';


--
-- Name: COLUMN sandboxes.owner_agent_id; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.owner_agent_id IS 'The only host that may write to the row.';


--
-- Name: COLUMN sandboxes.holder; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.holder IS 'Hash of the boot of that host; NULL while no copy exists anywhere.';


--
-- Name: COLUMN sandboxes.lease_gen; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.lease_gen IS 'A write with an older token lands nowhere.';


--
-- Name: COLUMN sandboxes.fencing_token; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.fencing_token IS 'The generation of its placement, which names the present copy.';


--
-- Name: COLUMN sandboxes.project; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.project IS 'The project of the token that made it.';


--
-- Name: COLUMN sandboxes.template; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.template IS 'As requested.';


--
-- Name: COLUMN sandboxes.cpu; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.cpu IS 'Reserved on its owner until it ends.';


--
-- Name: COLUMN sandboxes.memory_mb; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.memory_mb IS 'Reserved on its owner until it ends.';


--
-- Name: COLUMN sandboxes.resources; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.resources IS 'Reserved on its owner until it ends.';


--
-- Name: COLUMN sandboxes.region; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.region IS 'Required of its host.';


--
-- Name: COLUMN sandboxes.labels; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.labels IS 'Required of its host.';


--
-- Name: COLUMN sandboxes.stream_memory; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.stream_memory IS 'Required of its host.';


--
-- Name: COLUMN sandboxes.command; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.command IS 'Its main process.';


--
-- Name: COLUMN sandboxes.env; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.env IS 'Its environment.';


--
-- Name: COLUMN sandboxes.ttl_seconds; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.ttl_seconds IS 'Its lifetime from the start of the copy.';


--
-- Name: COLUMN sandboxes.persistent; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.persistent IS 'It has no time limit.';


--
-- Name: COLUMN sandboxes.on_host_loss; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.on_host_loss IS 'keep or replace.';


--
-- Name: COLUMN sandboxes.grace_seconds; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.grace_seconds IS 'The wait after the horizon of its holder.';


--
-- Name: COLUMN sandboxes.metadata; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.metadata IS 'Strings of the caller.';


--
-- Name: COLUMN sandboxes.request_digest; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.request_digest IS 'Tells a repeated request from another with the same id.';


--
-- Name: COLUMN sandboxes.adopted; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.adopted IS 'It was an orphan.';


--
-- Name: COLUMN sandboxes.moving; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.moving IS 'It is on its way to another host, and is not given up.';


--
-- Name: COLUMN sandboxes.moves; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.moves IS 'Times that it has been placed again.';


--
-- Name: COLUMN sandboxes.claim_by; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.claim_by IS 'It moves on if it is still unclaimed then.';


--
-- Name: COLUMN sandboxes.exit_code; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.exit_code IS 'Of its main process.';


--
-- Name: COLUMN sandboxes.boot_ms; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.boot_ms IS 'From placement to running.';


--
-- Name: COLUMN sandboxes.detail; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.detail IS 'Words on its status.';


--
-- Name: COLUMN sandboxes.cause; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.cause IS 'Why its status last changed.';


--
-- Name: COLUMN sandboxes.actor; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.actor IS 'The token or role behind that change.';


--
-- Name: COLUMN sandboxes.created_at; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.created_at IS 'Its first placement.';


--
-- Name: COLUMN sandboxes.placed_at; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.placed_at IS 'Its latest placement.';


--
-- Name: COLUMN sandboxes.started_at; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.started_at IS 'When the present copy first ran.';


--
-- Name: COLUMN sandboxes.updated_at; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.sandboxes.updated_at IS 'The last write to the row.';


--
-- Name: is_overdue(public.sandboxes, public.agent_leases); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.is_overdue(s public.sandboxes, l public.agent_leases) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN (((s).holder IS NULL) OR (l).confirmed_dead OR public.has_passed((((s).grace_seconds * (1000)::numeric) + (CASE WHEN ((s).holder = (l).holder) THEN (l).horizon_ms ELSE (SELECT f.horizon_ms FROM public.former_holders f WHERE ((f.agent_id = (is_overdue.l).agent_id) AND (f.holder = (is_overdue.s).holder))) END)::numeric)));


--
-- Name: fleet; Type: TABLE; Schema: public; Owner: -
--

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
    CONSTRAINT fleet_brake_mode_check CHECK ((brake_mode = ANY (ARRAY['auto'::text, 'hold'::text, 'release'::text]))),
    CONSTRAINT fleet_only_row_check CHECK (only_row)
)
WITH (fillfactor='10');


--
-- Name: TABLE fleet; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON TABLE public.fleet IS 'One row: the fleet clock, the brake, and the thresholds in force.';


--
-- Name: COLUMN fleet.only_row; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.fleet.only_row IS 'Keeps the table to one row.';


--
-- Name: COLUMN fleet.clock_ms; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.fleet.clock_ms IS 'The fleet clock: time during which a controller could reach the database and the brake was off.';


--
-- Name: COLUMN fleet.ticked_by; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.fleet.ticked_by IS 'The controller that last stepped the clock.';


--
-- Name: COLUMN fleet.next_reclaim_ms; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.fleet.next_reclaim_ms IS 'The fleet clock at which the rate limit lets the next host be reclaimed.';


--
-- Name: COLUMN fleet.hosts_forgotten; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.fleet.hosts_forgotten IS 'Tells controllers to read all hosts afresh.';


--
-- Name: COLUMN fleet.brake_mode; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.fleet.brake_mode IS 'auto, hold or release.';


--
-- Name: COLUMN fleet.brake_tripped; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.fleet.brake_tripped IS 'More than half of the counted hosts, and at least three, are silent.';


--
-- Name: COLUMN fleet.brake_engaged; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.fleet.brake_engaged IS 'The clock stands still.';


--
-- Name: COLUMN fleet.brake_rearms; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.fleet.brake_rearms IS 'A release goes back to auto once the brake is no longer tripped.';


--
-- Name: COLUMN fleet.braked_ms; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.fleet.braked_ms IS 'How long the brake has held while some host still renewed.';


--
-- Name: COLUMN fleet.renew_interval; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.fleet.renew_interval IS 'The --renew-interval of the controller that last ticked.';


--
-- Name: COLUMN fleet.lease_ttl; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.fleet.lease_ttl IS 'Its --lease-ttl.';


--
-- Name: COLUMN fleet.stale_after; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.fleet.stale_after IS 'Its --stale-after.';


--
-- Name: is_reclaimable(public.sandboxes, public.agent_leases); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.is_reclaimable(s public.sandboxes, l public.agent_leases) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN ((NOT public.has_ended((s).status)) AND public.is_overdue(s, l) AND (((s).holder IS DISTINCT FROM (l).holder) OR ((l).ended = ANY (ARRAY['reclaimed'::text, 'confirmed_dead'::text]))) AND ((l).confirmed_dead OR (SELECT (fleet.brake_mode <> 'hold'::text) FROM public.fleet WHERE fleet.only_row)));


--
-- Name: cause_to_move(public.sandboxes, public.agents, public.agent_leases); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.cause_to_move(s public.sandboxes, a public.agents, l public.agent_leases) RETURNS text
    LANGUAGE sql STABLE
    RETURN CASE WHEN ((s).status = 'creating'::text) THEN CASE WHEN (l).confirmed_dead THEN 'confirmed_dead'::text WHEN (SELECT (fleet.brake_mode = 'hold'::text) FROM public.fleet WHERE fleet.only_row) THEN NULL::text WHEN ((s).holder IS DISTINCT FROM (l).holder) THEN 'holder_changed'::text WHEN (NOT public.is_live(l)) THEN 'host_fenced'::text WHEN (NOT public.is_fresh(a)) THEN 'host_stale'::text WHEN ((s).claim_by <= statement_timestamp()) THEN 'claim_timeout'::text ELSE NULL::text END WHEN (((s).on_host_loss = 'replace'::text) AND ((s).status <> 'stopping'::text) AND public.is_reclaimable(s, l)) THEN CASE WHEN ((s).holder IS NULL) THEN 'drain'::text ELSE 'reclaimed'::text END ELSE NULL::text END;


--
-- Name: drain_by_hand(); Type: FUNCTION; Schema: public; Owner: -
--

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


--
-- Name: epoch_ms(timestamp with time zone); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.epoch_ms(moment timestamp with time zone) RETURNS bigint
    LANGUAGE sql STABLE
    RETURN floor((date_part('epoch'::text, moment) * (1000)::double precision));


--
-- Name: grant_read_only(name); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.grant_read_only(reader name) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    EXECUTE format('GRANT USAGE ON SCHEMA %I TO %I', current_schema(), reader);
    EXECUTE format('GRANT SELECT ON host_standing, host_capacity, sandbox_ownership, recent_flaps,
                    fleet, agents, agent_leases, former_holders, drain_holds, templates, transitions,
                    left_copies, orphans, events, silences, schema_migrations TO %I', reader);
    EXECUTE format('GRANT SELECT (%s) ON sandboxes TO %I',
                   (SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute
                    WHERE attrelid = 'sandboxes'::regclass AND attnum > 0 AND NOT attisdropped
                      AND attname NOT IN ('env', 'request_digest')), reader);
END $$;


--
-- Name: guard_generations(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.guard_generations() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
DECLARE
    bad record;
BEGIN
    SELECT s.id, s.lease_gen, s.owner_agent_id INTO bad
    FROM new_rows AS s
    WHERE s.lease_gen > coalesce(
        (SELECT l.lease_gen FROM agent_leases AS l WHERE l.agent_id = s.owner_agent_id),
        CASE WHEN NOT has_ended(s.status) THEN -1 END);
    IF FOUND THEN
        RAISE EXCEPTION 'generation % of sandbox % is above the latest issued to its owner %',
            bad.lease_gen, bad.id, bad.owner_agent_id
            USING HINT = 'The owner could never write to the row again. See agent_leases.lease_gen.';
    END IF;
    RETURN NULL;
END $$;


--
-- Name: guard_one_owner(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.guard_one_owner() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    owners bigint := (SELECT count(DISTINCT owner_agent_id) FROM old_rows);
BEGIN
    IF owners > 1 THEN
        RAISE EXCEPTION 'this statement changes sandboxes of % owners, and may change only one''s',
            owners USING HINT = 'Scope it: ... AND owner_agent_id = ... AND lease_gen <= ...';
    END IF;
    RETURN NULL;
END $$;


--
-- Name: guard_sandbox(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.guard_sandbox() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
DECLARE
    new_copy boolean := (NEW.owner_agent_id, NEW.fencing_token)
                        <> (OLD.owner_agent_id, OLD.fencing_token);
BEGIN
    IF NEW.lease_gen < OLD.lease_gen OR NEW.fencing_token < OLD.fencing_token THEN
        RAISE EXCEPTION 'the generation of sandbox % cannot go back from % to %',
            OLD.id, OLD.lease_gen, NEW.lease_gen;
    END IF;

    IF NOT by_controller() THEN
        IF new_copy OR NEW.holder IS DISTINCT FROM OLD.holder THEN
            RAISE EXCEPTION 'sandbox % cannot change owner by hand: % may still be running it',
                OLD.id, OLD.owner_agent_id USING HINT = 'Drain that host, or confirm it dead.';
        END IF;
        IF (NEW.id, NEW.cpu, NEW.memory_mb, NEW.resources, NEW.on_host_loss, NEW.grace_seconds)
           IS DISTINCT FROM
           (OLD.id, OLD.cpu, OLD.memory_mb, OLD.resources, OLD.on_host_loss, OLD.grace_seconds) THEN
            RAISE EXCEPTION 'the id, size, policy and grace of sandbox % are fixed', OLD.id;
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


--
-- Name: drain_holds; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: TABLE drain_holds; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON TABLE public.drain_holds IS 'The reasons for which hosts are draining.';


--
-- Name: COLUMN drain_holds.agent_id; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.drain_holds.agent_id IS 'The host.';


--
-- Name: COLUMN drain_holds.name; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.drain_holds.name IS 'What lifts the hold.';


--
-- Name: COLUMN drain_holds.reason; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.drain_holds.reason IS 'As given.';


--
-- Name: COLUMN drain_holds.move; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.drain_holds.move IS 'Its replace sandboxes move elsewhere.';


--
-- Name: COLUMN drain_holds.deadline; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.drain_holds.deadline IS 'Whatever is left then is stopped.';


--
-- Name: COLUMN drain_holds.deadline_clock_ms; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.drain_holds.deadline_clock_ms IS 'The same moment on the fleet clock, which must also have passed.';


--
-- Name: COLUMN drain_holds.actor; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.drain_holds.actor IS 'The token or role that took it.';


--
-- Name: COLUMN drain_holds.created_at; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.drain_holds.created_at IS 'When it was taken.';


--
-- Name: COLUMN drain_holds.by_host; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.drain_holds.by_host IS 'The host took it, and may lift it.';


--
-- Name: has_too_many_holds(text, text, boolean); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.has_too_many_holds(host text, hold text, for_host boolean) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN (SELECT (count(*) >= 64) FROM public.drain_holds WHERE ((drain_holds.agent_id = has_too_many_holds.host) AND (drain_holds.name <> has_too_many_holds.hold) AND (drain_holds.by_host = (has_too_many_holds.for_host IS TRUE))));


--
-- Name: held(json); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.held(items json) RETURNS json
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
    left_out text[] := current_setting('tenure.left_out');
BEGIN
    IF left_out = '{}' THEN
        RETURN items;
    END IF;
    RETURN (SELECT json_agg(item) FROM json_array_elements(items) AS item
            WHERE item ->> 'key' <> ALL (left_out));
END $$;


--
-- Name: host_document(public.agents, public.agent_leases); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.host_document(a public.agents, l public.agent_leases) RETURNS json
    LANGUAGE sql STABLE
    RETURN json_strip_nulls(json_build_object('id', (a).id, 'region', (a).region, 'stale', (NOT public.is_fresh(a)), 'fenced', (NOT public.is_live(l)), 'draining', (a).draining, 'barred', (l).barred, 'confirmed_dead', (l).confirmed_dead, 'released', ((l).released_gen >= COALESCE((l).term, (0)::bigint)), 'heartbeat_at', NULLIF((a).heartbeat_at, '1970-01-01 00:00:00+00'::timestamp with time zone), 'heartbeat_age_seconds', round(EXTRACT(epoch FROM (statement_timestamp() - NULLIF((a).heartbeat_at, '1970-01-01 00:00:00+00'::timestamp with time zone))), 3), 'lease_gen', (l).lease_gen, 'term', (l).term, 'expires_at', NULLIF((l).expires_at, '1970-01-01 00:00:00+00'::timestamp with time zone), 'lease_remaining_seconds', round(EXTRACT(epoch FROM (NULLIF((l).expires_at, '1970-01-01 00:00:00+00'::timestamp with time zone) - statement_timestamp())), 3), 'cpu_total', (a).cpu_total, 'cpu_used', (a).cpu_used, 'memory_mb_total', (a).memory_mb_total, 'memory_mb_used', (a).memory_mb_used, 'net_slots_total', (a).net_slots_total, 'net_slots_used', (a).net_slots_used, 'resources', (a).resources, 'resources_used', (a).resources_used, 'labels', (a).labels, 'artifacts', (a).artifacts, 'stream_memory', (a).stream_memory, 'can_freeze', (a).can_freeze, 'sandboxes', (a).net_slots_reserved, 'holds', (SELECT COALESCE(jsonb_agg(((to_jsonb(h.*) - 'agent_id'::text) - 'deadline_clock_ms'::text) ORDER BY h.name), '[]'::jsonb) AS "coalesce" FROM public.drain_holds h WHERE (h.agent_id = (host_document.a).id))));


--
-- Name: resources_fit(jsonb, jsonb, jsonb); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.resources_fit(wanted jsonb, used jsonb, total jsonb) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN (NOT (EXISTS (SELECT FROM jsonb_each(resources_fit.wanted) jsonb_each(key, value) WHERE (((jsonb_each.value)::numeric + COALESCE(((resources_fit.used -> jsonb_each.key))::numeric, (0)::numeric)) > COALESCE(((resources_fit.total -> jsonb_each.key))::numeric, (0)::numeric)))));


--
-- Name: host_has_room(public.agents, numeric, numeric, bigint, jsonb); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.host_has_room(a public.agents, cpu numeric, memory_mb numeric, net_slots bigint, resources jsonb) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN ((((a).cpu_used + cpu) <= (a).cpu_total) AND ((((a).memory_mb_used)::numeric + memory_mb) <= ((a).memory_mb_total)::numeric) AND (((a).net_slots_used + net_slots) <= (a).net_slots_total) AND ((resources IS NULL) OR public.resources_fit(resources, (a).resources_used, (a).resources)));


--
-- Name: host_suits(public.agents, public.agent_leases, text, jsonb, text, boolean, text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.host_suits(a public.agents, l public.agent_leases, region text, labels jsonb, template text, stream_memory boolean, on_host_loss text) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN ((NOT (a).draining) AND public.is_fresh(a) AND public.is_live(l) AND ((region IS NULL) OR ((a).region = region)) AND ((labels IS NULL) OR ((a).labels @> labels)) AND ((template IS NULL) OR ((a).artifacts ? template)) AND ((a).stream_memory OR (stream_memory IS NOT TRUE)) AND ((a).can_freeze OR (on_host_loss = 'keep'::text)));


--
-- Name: is_copy_of(public.sandboxes, text, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.is_copy_of(s public.sandboxes, holder text, token bigint) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN ((NOT ((s).holder IS DISTINCT FROM holder)) AND COALESCE(((s).fencing_token = token), ((s).on_host_loss = 'keep'::text)));


--
-- Name: is_held_by_another(public.agent_leases, text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.is_held_by_another(l public.agent_leases, holder text) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN (((l).holder IS NOT NULL) AND ((l).holder <> holder) AND (NOT public.has_passed(((l).horizon_ms)::numeric)));


--
-- Name: is_past_deadline(public.drain_holds); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.is_past_deadline(h public.drain_holds) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN (((h).deadline <= statement_timestamp()) AND ((h).deadline_clock_ms <= public.fleet_clock_ms()));


--
-- Name: json_member(text, anyelement); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.json_member(name text, value anyelement) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT ',"' || name || '":' || to_json(value)::text
$$;


--
-- Name: lease_document(public.agent_leases); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.lease_document(l public.agent_leases) RETURNS text
    LANGUAGE sql STABLE
    RETURN format('{"lease_gen":%s,"term":%s,"ttl_ms":%s,"interval_ms":%s,"expires_at":%s}'::text, (l).lease_gen, (l).term, public.timing_ms('lease_ttl'::text), public.timing_ms('renew_interval'::text), to_json((l).expires_at));


--
-- Name: lease_objection(public.agent_leases, text, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.lease_objection(l public.agent_leases, holder text, token bigint) RETURNS text
    LANGUAGE sql STABLE
    RETURN CASE WHEN (((l).holder IS DISTINCT FROM holder) OR (NOT public.is_live(l))) THEN 'lease_expired'::text WHEN ((token < (l).term) OR (token > (l).lease_gen)) THEN 'stale_generation'::text ELSE NULL::text END;


--
-- Name: lease_refusal(public.agent_leases, text, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.lease_refusal(l public.agent_leases, holder text, named_gen bigint) RETURNS text
    LANGUAGE sql STABLE
    RETURN CASE WHEN (l).barred THEN 'fenced_by_operator'::text WHEN public.is_held_by_another(l, holder) THEN 'lease_held'::text WHEN (named_gen <= (l).released_gen) THEN 'released'::text ELSE NULL::text END;


--
-- Name: lifecycle_document(public.sandboxes); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.lifecycle_document(s public.sandboxes) RETURNS json
    LANGUAGE sql STABLE
    RETURN json_strip_nulls(json_build_object('ttl_seconds', (s).ttl_seconds, 'persistent', (s).persistent, 'expires_at', CASE WHEN (NOT (s).persistent) THEN ((s).started_at + (((s).ttl_seconds)::double precision * '00:00:01'::interval)) ELSE NULL::timestamp with time zone END));


--
-- Name: negate_resources(jsonb); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.negate_resources(a jsonb) RETURNS jsonb
    LANGUAGE sql IMMUTABLE STRICT
    RETURN (SELECT jsonb_object_agg(jsonb_each.key, (- (jsonb_each.value)::numeric)) AS jsonb_object_agg FROM jsonb_each(negate_resources.a) jsonb_each(key, value));


--
-- Name: next_generation(bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.next_generation(highest bigint) RETURNS bigint
    LANGUAGE sql STABLE
    RETURN GREATEST((highest + 1), ((date_part('epoch'::text, statement_timestamp()) * (1000000)::double precision))::bigint);


--
-- Name: page(json[], text[], integer); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.page(documents json[], cursors text[], size integer) RETURNS text
    LANGUAGE sql STABLE
    RETURN format('{"items":%s,"next":%s}'::text, to_json(COALESCE((documents)[:size], '{}'::json[])), CASE WHEN (cardinality(cursors) > size) THEN (to_json((cursors)[size]))::text ELSE 'null'::text END);


--
-- Name: record_sandbox(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.record_sandbox() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
DECLARE
    kind text := 'sandbox_status';
    detail jsonb := jsonb_build_object('from', OLD.status, 'to', NEW.status,
                                       'exit_code', NEW.exit_code, 'detail', NEW.detail);
BEGIN
    IF NEW.fencing_token <> OLD.fencing_token THEN
        kind := 'sandbox_moved';
        detail := detail || jsonb_build_object('from_agent_id', OLD.owner_agent_id);
    ELSIF NEW.status = OLD.status THEN
        kind := 'sandbox_lifecycle';
        detail := jsonb_build_object('ttl_seconds', NEW.ttl_seconds, 'persistent', NEW.persistent);
    END IF;
    INSERT INTO events (kind, agent_id, sandbox_id, lease_gen, cause, actor, detail)
    VALUES (kind, NEW.owner_agent_id, NEW.id, NEW.lease_gen,
            CASE WHEN kind = 'sandbox_lifecycle' AND by_controller() THEN 'client'
                 ELSE coalesce(NEW.cause, 'sql') END,
            NEW.actor, jsonb_strip_nulls(detail));

    -- The row is its host's verdict, so it must stay until that host has seen the copy go.
    IF OLD.status <> 'creating' AND NOT has_ended(OLD.status) AND OLD.holder IS NOT NULL
       AND (kind = 'sandbox_moved' OR NEW.holder IS NULL OR has_ended(NEW.status))
       AND NEW.cause <> 'host' THEN
        INSERT INTO left_copies
        SELECT agent_id, OLD.id, OLD.fencing_token, lease_gen
        FROM agent_leases WHERE agent_id = OLD.owner_agent_id
        ON CONFLICT DO NOTHING;
    END IF;
    RETURN NULL;
END $$;


--
-- Name: record_silence(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.record_silence() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
BEGIN
    INSERT INTO silences (agent_id, duration, clock_ms)
    VALUES (NEW.agent_id, NEW.renewed_at - OLD.renewed_at, fleet_clock_ms());
    RETURN NULL;
END $$;


--
-- Name: refuse(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.refuse() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE EXCEPTION '% on % is refused: %', TG_OP, TG_TABLE_NAME, TG_ARGV[0]
        USING HINT = TG_ARGV[1];
END $$;


--
-- Name: reserve_inserted(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.reserve_inserted() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
BEGIN
    UPDATE agents AS a
    SET cpu_reserved = a.cpu_reserved + d.cpu,
        memory_mb_reserved = a.memory_mb_reserved + d.memory_mb,
        net_slots_reserved = a.net_slots_reserved + d.net_slots,
        resources_used = coalesce(add_resources(a.resources_used, d.resources), a.resources_used),
        changed_xid = pg_current_xact_id()
    FROM (SELECT owner_agent_id, sum(cpu) AS cpu, sum(memory_mb) AS memory_mb,
                 count(*) AS net_slots, sum_resources(resources) AS resources
          FROM new_rows WHERE NOT has_ended(status) GROUP BY owner_agent_id) AS d
    WHERE a.id = d.owner_agent_id;

    INSERT INTO events (kind, agent_id, sandbox_id, lease_gen, cause, actor, detail)
    SELECT 'sandbox_status', owner_agent_id, id, lease_gen, coalesce(cause, 'sql'), actor,
           jsonb_build_object('to', status)
    FROM new_rows;
    RETURN NULL;
END $$;


--
-- Name: reserve_updated(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.reserve_updated() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
BEGIN
    UPDATE agents AS a
    SET cpu_reserved = a.cpu_reserved + d.cpu,
        memory_mb_reserved = a.memory_mb_reserved + d.memory_mb,
        net_slots_reserved = a.net_slots_reserved + d.net_slots,
        resources_used = coalesce(add_resources(a.resources_used, d.resources), a.resources_used),
        changed_xid = pg_current_xact_id()
    FROM (SELECT owner_agent_id, sum(cpu) AS cpu, sum(memory_mb) AS memory_mb,
                 sum(net_slots) AS net_slots, sum_resources(resources) AS resources
          FROM (SELECT owner_agent_id, cpu, memory_mb, 1 AS net_slots, resources
                FROM new_rows WHERE NOT has_ended(status)
                UNION ALL
                SELECT owner_agent_id, -cpu, -memory_mb, -1, negate_resources(resources)
                FROM old_rows WHERE NOT has_ended(status)) AS changes
          GROUP BY owner_agent_id) AS d
    WHERE a.id = d.owner_agent_id
      AND (d.net_slots <> 0 OR d.cpu <> 0 OR d.memory_mb <> 0 OR d.resources <> '{}');
    RETURN NULL;
END $$;


--
-- Name: sandbox_document(public.sandboxes); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.sandbox_document(s public.sandboxes) RETURNS text
    LANGUAGE sql STABLE
    RETURN concat('{"id":', to_json((s).id), ',"status":"', (s).status, '"', public.json_member('owner_agent_id'::text, (s).owner_agent_id), ',"lease_gen":', (s).lease_gen, ',"fencing_token":', (s).fencing_token, public.json_member('project'::text, (s).project), public.json_member('template'::text, (s).template), ',"cpu":', (s).cpu, ',"memory_mb":', (s).memory_mb, ',"resources":', COALESCE(((s).resources)::text, '{}'::text), public.json_member('region'::text, (s).region), ',"labels":', COALESCE(((s).labels)::text, '{}'::text), ',"stream_memory":', (((s).stream_memory IS TRUE))::text, public.json_member('command'::text, (s).command), ',"env":', COALESCE(((s).env)::text, '{}'::text), public.json_member('ttl_seconds'::text, (s).ttl_seconds), ',"persistent":', ((s).persistent)::text, public.json_member('on_host_loss'::text, (s).on_host_loss), ',"grace_seconds":', (s).grace_seconds, ',"metadata":', COALESCE(((s).metadata)::text, '{}'::text), public.json_member('adopted'::text, NULLIF((s).adopted, false)), ',"moves":', (s).moves, public.json_member('exit_code'::text, (s).exit_code), public.json_member('boot_ms'::text, (s).boot_ms), public.json_member('detail'::text, (s).detail), public.json_member('cause'::text, (s).cause), public.json_member('created_at'::text, (s).created_at), public.json_member('started_at'::text, (s).started_at), public.json_member('updated_at'::text, (s).updated_at), '}');


--
-- Name: sandbox_document(public.sandboxes, boolean); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.sandbox_document(s public.sandboxes, redacted boolean) RETURNS json
    LANGUAGE sql STABLE
    RETURN CASE WHEN redacted THEN (((public.sandbox_document(s))::jsonb - 'env'::text))::json ELSE (public.sandbox_document(s))::json END;


--
-- Name: stamp_change(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.stamp_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    NEW.changed_xid := pg_current_xact_id();
    RETURN NEW;
END $$;


--
-- Name: status_after_reclaim(public.sandboxes, public.agent_leases); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.status_after_reclaim(s public.sandboxes, l public.agent_leases) RETURNS text
    LANGUAGE sql STABLE
    RETURN CASE WHEN ((s).status = 'stopping'::text) THEN CASE WHEN (s).moving THEN 'lost'::text ELSE 'deleted'::text END WHEN ((s).status = 'creating'::text) THEN CASE WHEN (s).moving THEN 'creating'::text ELSE 'failed'::text END WHEN (((s).on_host_loss = 'keep'::text) AND ((l).confirmed_dead OR ((s).holder IS DISTINCT FROM (l).holder))) THEN 'failed'::text ELSE 'lost'::text END;


--
-- Name: takes_command(public.sandboxes, text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.takes_command(s public.sandboxes, kind text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN (kind = 'logs'::text) THEN (((s).status <> ALL (ARRAY['creating'::text, 'lost'::text])) AND ((s).holder IS NOT NULL) AND (((s).started_at IS NOT NULL) OR ((s).cause = 'host'::text))) WHEN (kind = ANY (ARRAY['pause'::text, 'resume'::text])) THEN ((s).status = ANY (ARRAY['running'::text, 'paused'::text])) ELSE ((s).status = 'running'::text) END;


--
-- Name: tokens; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.tokens (
    name text NOT NULL COLLATE pg_catalog."C",
    hash text NOT NULL COLLATE pg_catalog."C",
    role text NOT NULL,
    agent_id text COLLATE pg_catalog."C",
    project text,
    joined_holder text,
    created_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    revoked_at timestamp with time zone,
    CONSTRAINT tokens_check CHECK (((agent_id IS NOT NULL) = (role = 'host'::text))),
    CONSTRAINT tokens_check1 CHECK (((project IS NOT NULL) = (role = 'client'::text))),
    CONSTRAINT tokens_role_check CHECK ((role = ANY (ARRAY['admin'::text, 'operator'::text, 'client'::text, 'read-only'::text, 'host'::text, 'join'::text])))
);


--
-- Name: TABLE tokens; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON TABLE public.tokens IS 'Bearer tokens. Once there is a row, every route but health needs one.';


--
-- Name: COLUMN tokens.name; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.tokens.name IS 'What events and revocation call it.';


--
-- Name: COLUMN tokens.hash; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.tokens.hash IS 'SHA-256 of its text.';


--
-- Name: COLUMN tokens.role; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.tokens.role IS 'What it may do.';


--
-- Name: COLUMN tokens.agent_id; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.tokens.agent_id IS 'The host that a host token speaks for.';


--
-- Name: COLUMN tokens.project; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.tokens.project IS 'The project of a client token.';


--
-- Name: COLUMN tokens.joined_holder; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.tokens.joined_holder IS 'Hash of the boot that got it with a join token.';


--
-- Name: COLUMN tokens.created_at; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.tokens.created_at IS 'When it was made.';


--
-- Name: COLUMN tokens.revoked_at; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.tokens.revoked_at IS 'When it stopped working.';


--
-- Name: token_document(public.tokens); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.token_document(t public.tokens) RETURNS json
    LANGUAGE sql STABLE
    RETURN json_strip_nulls(json_build_object('name', (t).name, 'role', (t).role, 'agent_id', (t).agent_id, 'project', (t).project, 'created_at', (t).created_at, 'revoked_at', (t).revoked_at));


--
-- Name: sum_resources(jsonb); Type: AGGREGATE; Schema: public; Owner: -
--

CREATE AGGREGATE public.sum_resources(jsonb) (
    SFUNC = public.add_resources,
    STYPE = jsonb
);


--
-- Name: command_output; Type: TABLE; Schema: public; Owner: -
--

CREATE UNLOGGED TABLE public.command_output (
    command_id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    stream text NOT NULL,
    data text NOT NULL
);
ALTER TABLE ONLY public.command_output ALTER COLUMN data SET STORAGE EXTERNAL;


--
-- Name: TABLE command_output; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON TABLE public.command_output IS 'Output on its way to a caller. Unlogged.';


--
-- Name: COLUMN command_output.command_id; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.command_output.command_id IS 'The command.';


--
-- Name: COLUMN command_output.seq; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.command_output.seq IS 'Its place in order.';


--
-- Name: COLUMN command_output.stream; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.command_output.stream IS 'stdout or stderr.';


--
-- Name: COLUMN command_output.data; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.command_output.data IS 'In base64.';


--
-- Name: commands; Type: TABLE; Schema: public; Owner: -
--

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


--
-- Name: TABLE commands; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON TABLE public.commands IS 'Execs, transfers, pauses and resumes that are under way. Unlogged.';


--
-- Name: COLUMN commands.id; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.commands.id IS 'The command.';


--
-- Name: COLUMN commands.changed_xid; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.commands.changed_xid IS 'The transaction that added it or its output.';


--
-- Name: COLUMN commands.sandbox_id; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.commands.sandbox_id IS 'The sandbox.';


--
-- Name: COLUMN commands.fencing_token; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.commands.fencing_token IS 'The copy.';


--
-- Name: COLUMN commands.agent_id; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.commands.agent_id IS 'Its host.';


--
-- Name: COLUMN commands.holder; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.commands.holder IS 'Hash of the boot of that host.';


--
-- Name: COLUMN commands.kind; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.commands.kind IS 'What to do.';


--
-- Name: COLUMN commands.payload; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.commands.payload IS 'What the claim answers.';


--
-- Name: COLUMN commands.claim_by; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.commands.claim_by IS 'It is withdrawn if it is still unclaimed then.';


--
-- Name: COLUMN commands.expires_at; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.commands.expires_at IS 'Nobody waits for it after this.';


--
-- Name: COLUMN commands.claim_gen; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.commands.claim_gen IS 'The generation under which it was claimed.';


--
-- Name: COLUMN commands.attempt; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.commands.attempt IS 'Lets that one claim be repeated.';


--
-- Name: COLUMN commands.heard_at; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.commands.heard_at IS 'The last word from its host.';


--
-- Name: COLUMN commands.last_seq; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.commands.last_seq IS 'The last piece of output.';


--
-- Name: COLUMN commands.output_bytes; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.commands.output_bytes IS 'Output so far, in base64.';


--
-- Name: COLUMN commands.result; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.commands.result IS 'As the host posted it.';


--
-- Name: event_numbering; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.event_numbering (
    only_row boolean DEFAULT true NOT NULL,
    last_id bigint DEFAULT 0 NOT NULL,
    pruned_id bigint DEFAULT 0 NOT NULL,
    numbered_as_of pg_snapshot DEFAULT '1:1:'::pg_snapshot NOT NULL,
    CONSTRAINT event_numbering_only_row_check CHECK (only_row)
)
WITH (fillfactor='10');


--
-- Name: TABLE event_numbering; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON TABLE public.event_numbering IS 'One row: how far events have been numbered and pruned.';


--
-- Name: COLUMN event_numbering.only_row; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.event_numbering.only_row IS 'Keeps the table to one row.';


--
-- Name: COLUMN event_numbering.last_id; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.event_numbering.last_id IS 'The highest id given.';


--
-- Name: COLUMN event_numbering.pruned_id; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.event_numbering.pruned_id IS 'The highest id removed.';


--
-- Name: COLUMN event_numbering.numbered_as_of; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.event_numbering.numbered_as_of IS 'Events that this snapshot sees have ids.';


--
-- Name: events; Type: TABLE; Schema: public; Owner: -
--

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
    detail jsonb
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


--
-- Name: TABLE events; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON TABLE public.events IS 'History, written by the transaction that made each change.';


--
-- Name: COLUMN events.id; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.events.id IS 'In order of commit, without gaps; NULL for up to a tick.';


--
-- Name: COLUMN events.recorded; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.events.recorded IS 'In order of writing.';


--
-- Name: COLUMN events.xid; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.events.xid IS 'The transaction.';


--
-- Name: COLUMN events.at; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.events.at IS 'When.';


--
-- Name: COLUMN events.lease_gen; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.events.lease_gen IS 'The generation involved.';


--
-- Name: COLUMN events.kind; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.events.kind IS 'What happened.';


--
-- Name: COLUMN events.agent_id; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.events.agent_id IS 'The host.';


--
-- Name: COLUMN events.sandbox_id; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.events.sandbox_id IS 'The sandbox.';


--
-- Name: COLUMN events.cause; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.events.cause IS 'Why.';


--
-- Name: COLUMN events.actor; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.events.actor IS 'The token or role behind it.';


--
-- Name: COLUMN events.detail; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.events.detail IS 'Depends on the kind.';


--
-- Name: events_recorded_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.events ALTER COLUMN recorded ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.events_recorded_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: host_capacity; Type: VIEW; Schema: public; Owner: -
--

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
    agents.resources_used
   FROM public.agents;


--
-- Name: VIEW host_capacity; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON VIEW public.host_capacity IS 'What each host offers, has reserved, uses otherwise, and has free.';


--
-- Name: templates; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.templates (
    name text NOT NULL COLLATE pg_catalog."C",
    cpu numeric NOT NULL,
    memory_mb bigint NOT NULL,
    CONSTRAINT templates_cpu_check CHECK ((cpu > (0)::numeric)),
    CONSTRAINT templates_memory_mb_check CHECK ((memory_mb > 0))
);


--
-- Name: TABLE templates; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON TABLE public.templates IS 'Default sizes for templates. The templates themselves are files on hosts.';


--
-- Name: COLUMN templates.name; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.templates.name IS 'As hosts list it among their artifacts.';


--
-- Name: COLUMN templates.cpu; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.templates.cpu IS 'For requests that name none.';


--
-- Name: COLUMN templates.memory_mb; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.templates.memory_mb IS 'For requests that name none.';


--
-- Name: host_standing; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.host_standing AS
 SELECT a.id,
    a.region,
        CASE
            WHEN a.draining THEN 'draining'::text
            WHEN s.stale THEN 'stale_heartbeat'::text
            WHEN s.fenced THEN 'expired_lease'::text
            WHEN (EXISTS ( SELECT
               FROM public.templates t
              WHERE (NOT (a.artifacts ? t.name)))) THEN 'missing_artifact'::text
            WHEN (NOT public.host_has_room(a.*, (1)::numeric, (512)::numeric, (1)::bigint, NULL::jsonb)) THEN 'insufficient_capacity'::text
            ELSE 'eligible'::text
        END AS verdict,
    s.stale,
    s.fenced,
    a.draining,
    date_trunc('milliseconds'::text, (statement_timestamp() - NULLIF(a.heartbeat_at, '1970-01-01 00:00:00+00'::timestamp with time zone))) AS heartbeat_age,
    date_trunc('milliseconds'::text, (NULLIF(l.expires_at, '1970-01-01 00:00:00+00'::timestamp with time zone) - statement_timestamp())) AS lease_remaining,
    l.ended AS lease_ended_by,
    ( SELECT string_agg(h.name, ', '::text ORDER BY h.name) AS string_agg
           FROM public.drain_holds h
          WHERE (h.agent_id = a.id)) AS holds,
    a.net_slots_reserved AS sandboxes
   FROM ((public.agents a
     JOIN public.agent_leases l ON ((l.agent_id = a.id)))
     CROSS JOIN public.fleet f),
    LATERAL ( SELECT (a.stale_noted OR (a.heartbeat_at <= (statement_timestamp() - f.stale_after))) AS stale,
            (NOT public.is_live(l.*)) AS fenced) s;


--
-- Name: VIEW host_standing; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON VIEW public.host_standing IS 'Each host as stale, fenced and draining, with its verdict on a default request for every defined template.';


--
-- Name: left_copies; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.left_copies (
    agent_id text NOT NULL COLLATE pg_catalog."C",
    sandbox_id text NOT NULL COLLATE pg_catalog."C",
    fencing_token bigint NOT NULL,
    left_at_gen bigint NOT NULL
);


--
-- Name: TABLE left_copies; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON TABLE public.left_copies IS 'Copies that a host may still have, so that their rows are not pruned.';


--
-- Name: COLUMN left_copies.agent_id; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.left_copies.agent_id IS 'The host.';


--
-- Name: COLUMN left_copies.sandbox_id; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.left_copies.sandbox_id IS 'The sandbox.';


--
-- Name: COLUMN left_copies.fencing_token; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.left_copies.fencing_token IS 'The copy.';


--
-- Name: COLUMN left_copies.left_at_gen; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.left_copies.left_at_gen IS 'An inventory under a later generation can confirm that it has gone.';


--
-- Name: orphans; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.orphans (
    agent_id text NOT NULL COLLATE pg_catalog."C",
    sandbox_id text NOT NULL COLLATE pg_catalog."C",
    holder text NOT NULL COLLATE pg_catalog."C",
    fencing_token bigint,
    cpu numeric NOT NULL,
    memory_mb bigint NOT NULL,
    stop_requested boolean DEFAULT false NOT NULL,
    first_seen_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL
);


--
-- Name: TABLE orphans; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON TABLE public.orphans IS 'Copies on hosts that no sandbox accounts for.';


--
-- Name: COLUMN orphans.agent_id; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.orphans.agent_id IS 'The host.';


--
-- Name: COLUMN orphans.sandbox_id; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.orphans.sandbox_id IS 'What the host calls it.';


--
-- Name: COLUMN orphans.holder; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.orphans.holder IS 'Hash of the boot that reported it.';


--
-- Name: COLUMN orphans.fencing_token; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.orphans.fencing_token IS 'NULL for an import.';


--
-- Name: COLUMN orphans.cpu; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.orphans.cpu IS 'As reported.';


--
-- Name: COLUMN orphans.memory_mb; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.orphans.memory_mb IS 'As reported.';


--
-- Name: COLUMN orphans.stop_requested; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.orphans.stop_requested IS 'An operator has said to stop it.';


--
-- Name: COLUMN orphans.first_seen_at; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.orphans.first_seen_at IS 'Its first report.';


--
-- Name: recent_flaps; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.recent_flaps AS
 SELECT events.agent_id,
    count(*) AS flaps,
    max(events.at) AS last_at,
    max(((events.detail ->> 'seconds'::text))::numeric) AS longest_seconds
   FROM public.events
  WHERE ((events.kind = 'host_flap'::text) AND (events.at > (statement_timestamp() - '1 day'::interval)))
  GROUP BY events.agent_id;


--
-- Name: VIEW recent_flaps; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON VIEW public.recent_flaps IS 'Hosts that dropped out and came back within one detection window, in the last day.';


--
-- Name: sandbox_ownership; Type: VIEW; Schema: public; Owner: -
--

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
    s.updated_at
   FROM (public.sandboxes s
     JOIN public.agent_leases l ON ((l.agent_id = s.owner_agent_id)))
  WHERE (NOT public.has_ended(s.status));


--
-- Name: VIEW sandbox_ownership; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON VIEW public.sandbox_ownership IS 'Each unfinished sandbox, its owner, and whether that owner may write to it now.';


--
-- Name: schema_migrations; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.schema_migrations (
    version integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);


--
-- Name: TABLE schema_migrations; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON TABLE public.schema_migrations IS 'The migrations that have been applied.';


--
-- Name: COLUMN schema_migrations.version; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.schema_migrations.version IS 'Its number in sql/migrations.';


--
-- Name: COLUMN schema_migrations.applied_at; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.schema_migrations.applied_at IS 'When.';


--
-- Name: silences; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.silences (
    id bigint NOT NULL,
    agent_id text NOT NULL COLLATE pg_catalog."C",
    ended_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    duration interval NOT NULL,
    clock_ms bigint NOT NULL
);


--
-- Name: TABLE silences; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON TABLE public.silences IS 'The last 100,000 gaps of over two intervals between the renewals of a live host.';


--
-- Name: COLUMN silences.id; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.silences.id IS 'In order.';


--
-- Name: COLUMN silences.agent_id; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.silences.agent_id IS 'The host.';


--
-- Name: COLUMN silences.ended_at; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.silences.ended_at IS 'The renewal that ended it.';


--
-- Name: COLUMN silences.duration; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.silences.duration IS 'Since the renewal before.';


--
-- Name: COLUMN silences.clock_ms; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.silences.clock_ms IS 'The fleet clock when it ended.';


--
-- Name: silences_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.silences ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.silences_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: transitions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.transitions (
    from_status text NOT NULL,
    to_status text NOT NULL,
    made_by text NOT NULL
);


--
-- Name: TABLE transitions; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON TABLE public.transitions IS 'The legal changes of status. The trigger and the statements both read this table.';


--
-- Name: COLUMN transitions.from_status; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.transitions.from_status IS 'Before.';


--
-- Name: COLUMN transitions.to_status; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.transitions.to_status IS 'After.';


--
-- Name: COLUMN transitions.made_by; Type: COMMENT; Schema: public; Owner: -
--

COMMENT ON COLUMN public.transitions.made_by IS 'Who makes the change.';


--
-- Data for Name: agent_leases; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.agent_leases (agent_id, changed_xid, lease_gen, expires_at, renewed_at, horizon_ms, released_gen, term, holder, ended, barred, confirmed_dead) FROM stdin;
heir	821	1798522584052697	2026-12-29 06:06:24.052697+00	2026-12-29 05:36:24.052697+00	5720190	-1	1798522583707684	8c79b3a3fb99b76c7434eba2a82b68a6	\N	f	f
rebooted	824	1798522584059174	2026-12-29 06:06:24.059174+00	2026-12-29 05:36:24.059174+00	5720190	-1	1798522584059174	e7918331598ab08b162861f2f7538a00	\N	f	f
silent	829	1798522583699689	2026-12-29 05:01:03.678057+00	2026-12-29 04:31:03.678057+00	1800190	-1	1798522583678057	32c9b487d3e38351e3628096c75bf384	reclaimed	t	f
main	839	1798522584380959	2026-12-29 06:06:24.047245+00	2026-12-29 05:36:24.047245+00	5720190	-1	1798522583484532	33d5bd9dbfc304a4825b8140278f0f18	\N	f	f
\.


--
-- Data for Name: agents; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.agents (id, changed_xid, region, heartbeat_at, holder, draining, cpu_total, cpu_reserved, cpu_unaccounted, memory_mb_total, memory_mb_reserved, memory_mb_unaccounted, net_slots_total, net_slots_reserved, net_slots_unaccounted, resources, resources_used, labels, artifacts, stream_memory, can_freeze, penalised_until, shrank_at, stale_noted, out_since) FROM stdin;
rebooted	826	us	2026-12-29 05:36:24.064573+00	e7918331598ab08b162861f2f7538a00	f	8	1	0	8192	512	0	16384	1	0	{}	{}	{}	[]	f	t	1970-01-01 00:00:00+00	1970-01-01 00:00:00+00	f	\N
heir	828	\N	2026-12-29 05:36:24.054879+00	8c79b3a3fb99b76c7434eba2a82b68a6	t	8	1	0	8192	512	0	16384	1	0	{}	{}	{"doomed": "yes"}	[]	f	t	1970-01-01 00:00:00+00	1970-01-01 00:00:00+00	f	\N
silent	829	\N	2026-12-29 04:31:03.689836+00	32c9b487d3e38351e3628096c75bf384	f	8	1	0	8192	512	0	16384	1	0	{}	{}	{"doomed": "yes"}	[]	f	t	1970-01-01 00:00:00+00	1970-01-01 00:00:00+00	t	1970-01-01 00:00:00+00
main	839	eu	2026-12-29 05:36:24.049677+00	33d5bd9dbfc304a4825b8140278f0f18	f	64	8.75	0	65536	4012	0	16384	9	0	{"gpu": 4}	{"gpu": 0.5}	{"rack": "r1"}	["small"]	t	t	1970-01-01 00:00:00+00	1970-01-01 00:00:00+00	f	\N
\.


--
-- Data for Name: command_output; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.command_output (command_id, seq, stream, data) FROM stdin;
\.


--
-- Data for Name: commands; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.commands (id, changed_xid, sandbox_id, fencing_token, agent_id, holder, kind, payload, claim_by, expires_at, claim_gen, attempt, heard_at, last_seq, output_bytes, result) FROM stdin;
\.


--
-- Data for Name: drain_holds; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.drain_holds (agent_id, name, reason, move, deadline, deadline_clock_ms, actor, created_at, by_host) FROM stdin;
heir	kernel	a new one	f	\N	\N	\N	2026-12-29 05:36:24.07435+00	f
\.


--
-- Data for Name: event_numbering; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.event_numbering (only_row, last_id, pruned_id, numbered_as_of) FROM stdin;
t	62	0	843:843:
\.


--
-- Data for Name: events; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.events (id, recorded, xid, at, lease_gen, kind, agent_id, sandbox_id, cause, actor, detail) FROM stdin;
1	1	730	2026-12-29 05:36:23.43223+00	\N	template	\N	\N	defined	\N	{"cpu": 0.5, "name": "small", "memory_mb": 128}
2	2	733	2026-12-29 05:36:23.464455+00	\N	host_registered	main	\N	first_contact	\N	\N
3	3	733	2026-12-29 05:36:23.484532+00	1798522583484532	term_started	main	\N	lease_request	\N	\N
4	4	735	2026-12-29 05:36:23.523108+00	\N	host_fresh	main	\N	heartbeat	\N	\N
5	5	736	2026-12-29 05:36:23.550469+00	1798522583550469	sandbox_status	main	plain	placed	\N	{"to": "creating"}
6	6	737	2026-12-29 05:36:23.566992+00	1798522583550469	sandbox_status	main	plain	host	\N	{"to": "running", "from": "creating"}
7	7	738	2026-12-29 05:36:23.58173+00	1798522583581730	sandbox_status	main	templated	placed	\N	{"to": "creating"}
8	8	739	2026-12-29 05:36:23.586757+00	1798522583581730	sandbox_status	main	templated	host	\N	{"to": "running", "from": "creating"}
9	9	740	2026-12-29 05:36:23.590282+00	1798522583590282	sandbox_status	main	defaults-spelt-out	placed	\N	{"to": "creating"}
10	10	741	2026-12-29 05:36:23.593761+00	1798522583590282	sandbox_status	main	defaults-spelt-out	host	\N	{"to": "running", "from": "creating"}
11	11	743	2026-12-29 05:36:23.600024+00	1798522583600024	sandbox_status	main	everything	placed	\N	{"to": "creating"}
12	12	745	2026-12-29 05:36:23.604967+00	1798522583600024	sandbox_status	main	everything	host	\N	{"to": "running", "from": "creating"}
13	13	746	2026-12-29 05:36:23.60869+00	1798522583608690	sandbox_status	main	starting	placed	\N	{"to": "creating"}
14	14	747	2026-12-29 05:36:23.611849+00	1798522583608690	sandbox_status	main	starting	host	\N	{"to": "starting", "from": "creating", "detail": "it's \\"over\\"\\n\\\\ é🙂"}
15	15	748	2026-12-29 05:36:23.6148+00	1798522583614800	sandbox_status	main	paused	placed	\N	{"to": "creating"}
16	16	749	2026-12-29 05:36:23.617789+00	1798522583614800	sandbox_status	main	paused	host	\N	{"to": "running", "from": "creating"}
17	17	750	2026-12-29 05:36:23.620744+00	1798522583614800	sandbox_status	main	paused	host	\N	{"to": "paused", "from": "running", "detail": "it's \\"over\\"\\n\\\\ é🙂"}
18	18	751	2026-12-29 05:36:23.623561+00	1798522583623561	sandbox_status	main	failed	placed	\N	{"to": "creating"}
19	19	752	2026-12-29 05:36:23.626761+00	1798522583623561	sandbox_status	main	failed	host	\N	{"to": "running", "from": "creating"}
21	21	754	2026-12-29 05:36:23.635867+00	1798522583635867	sandbox_status	main	deleted	placed	\N	{"to": "creating"}
20	20	753	2026-12-29 05:36:23.629861+00	1798522583623561	sandbox_status	main	failed	host	\N	{"to": "failed", "from": "running", "detail": "it's \\"over\\"\\n\\\\ é🙂"}
22	22	755	2026-12-29 05:36:23.639059+00	1798522583635867	sandbox_status	main	deleted	host	\N	{"to": "running", "from": "creating"}
23	23	756	2026-12-29 05:36:23.642316+00	1798522583635867	sandbox_status	main	deleted	host	\N	{"to": "deleted", "from": "running", "detail": "it's \\"over\\"\\n\\\\ é🙂"}
24	24	757	2026-12-29 05:36:23.646294+00	1798522583646294	sandbox_status	main	stopping	placed	\N	{"to": "creating"}
25	25	758	2026-12-29 05:36:23.649301+00	1798522583646294	sandbox_status	main	stopping	host	\N	{"to": "running", "from": "creating"}
26	26	759	2026-12-29 05:36:23.653201+00	1798522583646294	sandbox_status	main	stopping	client	\N	{"to": "stopping", "from": "running"}
27	27	760	2026-12-29 05:36:23.664334+00	\N	orphan_found	main	stray	inventory	\N	{}
28	28	761	2026-12-29 05:36:23.671228+00	\N	host_registered	silent	\N	first_contact	\N	\N
29	29	761	2026-12-29 05:36:23.678057+00	1798522583678057	term_started	silent	\N	lease_request	\N	\N
30	30	763	2026-12-29 05:36:23.689451+00	\N	host_fresh	silent	\N	heartbeat	\N	\N
31	31	764	2026-12-29 05:36:23.693277+00	1798522583693277	sandbox_status	silent	lost	placed	\N	{"to": "creating"}
32	32	765	2026-12-29 05:36:23.696604+00	1798522583693277	sandbox_status	silent	lost	host	\N	{"to": "running", "from": "creating"}
33	33	766	2026-12-29 05:36:23.699689+00	1798522583699689	sandbox_status	silent	moved	placed	\N	{"to": "creating"}
34	34	767	2026-12-29 05:36:23.702708+00	1798522583699689	sandbox_status	silent	moved	host	\N	{"to": "running", "from": "creating"}
35	35	768	2026-12-29 05:36:23.706431+00	\N	host_registered	heir	\N	first_contact	\N	\N
36	36	768	2026-12-29 05:36:23.707684+00	1798522583707684	term_started	heir	\N	lease_request	\N	\N
37	37	770	2026-12-29 05:36:23.712315+00	\N	host_fresh	heir	\N	heartbeat	\N	\N
38	38	792	2026-12-29 05:36:23.856599+00	\N	host_stale	silent	\N	no_heartbeat	\N	{"since": "2026-12-29T05:31:13.689836+00:00"}
39	39	792	2026-12-29 05:36:23.856599+00	1798522583699689	term_ended	silent	\N	expired	\N	{"since": "2026-12-29T05:31:13.678057+00:00"}
40	40	794	2026-12-29 05:36:23.864537+00	1798522583699689	host_reclaimed	silent	\N	grace_passed	\N	\N
41	41	795	2026-12-29 05:36:23.874342+00	1798522583693277	sandbox_status	silent	lost	reclaimed	\N	{"to": "lost", "from": "running", "detail": "its host is silent"}
42	42	796	2026-12-29 05:36:23.883823+00	1798522583883823	sandbox_moved	heir	moved	reclaimed	\N	{"to": "creating", "from": "running", "from_agent_id": "silent"}
43	43	797	2026-12-29 05:36:23.895616+00	1798522583883823	sandbox_status	heir	moved	host	\N	{"to": "running", "from": "creating"}
47	47	801	2026-12-29 05:36:23.911249+00	1798522583911249	sandbox_status	rebooted	before-reboot	placed	\N	{"to": "creating"}
48	48	802	2026-12-29 05:36:23.914312+00	1798522583911249	sandbox_status	rebooted	before-reboot	host	\N	{"to": "running", "from": "creating"}
55	55	827	2026-12-29 05:36:24.068246+00	1798522584068246	sandbox_status	main	creating	placed	\N	{"to": "creating"}
56	56	828	2026-12-29 05:36:24.07435+00	\N	drain	heir	\N	operator	\N	{"hold": "kernel", "reason": "a new one"}
57	57	829	2026-12-29 05:36:24.084892+00	1798522583699689	fence	silent	\N	operator	\N	{}
59	59	838	2026-12-29 05:36:24.373832+00	\N	token_created	\N	\N	operator	admin-97a92d2a92	{"name": "client-206c94c8a6", "role": "client", "project": "blue"}
60	60	839	2026-12-29 05:36:24.380959+00	1798522584380959	sandbox_status	main	blue	placed	client-206c94c8a6	{"to": "creating"}
61	61	840	2026-12-29 05:36:24.383972+00	\N	token_created	\N	\N	operator	admin-97a92d2a92	{"name": "operator-9bb60d6480", "role": "operator"}
62	62	841	2026-12-29 05:36:24.386113+00	\N	token_revoked	\N	\N	operator	admin-97a92d2a92	{"name": "operator-9bb60d6480", "role": "operator"}
44	44	798	2026-12-29 05:36:23.901424+00	\N	host_registered	rebooted	\N	first_contact	\N	\N
45	45	798	2026-12-29 05:36:23.90297+00	1798522583902970	term_started	rebooted	\N	lease_request	\N	\N
49	49	824	2026-12-29 05:36:24.058017+00	\N	host_stale	rebooted	\N	no_heartbeat	\N	{"since": "2026-12-29T05:36:13.908139+00:00"}
50	50	824	2026-12-29 05:36:24.058017+00	1798522583911249	term_ended	rebooted	\N	expired	\N	{"since": "2026-12-29T05:36:13.90297+00:00"}
51	51	824	2026-12-29 05:36:24.059174+00	\N	holder_changed	rebooted	\N	horizon_passed	\N	\N
52	52	824	2026-12-29 05:36:24.059174+00	1798522584059174	term_started	rebooted	\N	lease_request	\N	\N
46	46	800	2026-12-29 05:36:23.907595+00	\N	host_fresh	rebooted	\N	heartbeat	\N	\N
53	53	826	2026-12-29 05:36:24.064207+00	\N	host_fresh	rebooted	\N	heartbeat	\N	\N
54	54	826	2026-12-29 05:36:24.065+00	\N	host_flap	rebooted	\N	returned	\N	{"seconds": 10.162}
58	58	835	2026-12-29 05:36:24.172694+00	\N	token_created	\N	\N	operator	tenure	{"name": "admin-97a92d2a92", "role": "admin"}
\.


--
-- Data for Name: fleet; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.fleet (only_row, clock_ms, ticked_by, next_reclaim_ms, hosts_forgotten, brake_mode, brake_tripped, brake_rearms, braked_ms, renew_interval, lease_ttl, stale_after) FROM stdin;
t	3921194	6cc4846c-5fe0-4953-b9d6-acebf538913e	2110940	0	auto	f	f	0	00:00:05	00:30:00	00:30:00
\.


--
-- Data for Name: former_holders; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.former_holders (agent_id, holder, horizon_ms) FROM stdin;
rebooted	d5b2b6c5550f7c03c0a98c1aff4064f9	3910190
\.


--
-- Data for Name: left_copies; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.left_copies (agent_id, sandbox_id, fencing_token, left_at_gen) FROM stdin;
silent	moved	1798522583699689	1798522583699689
\.


--
-- Data for Name: orphans; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.orphans (agent_id, sandbox_id, holder, fencing_token, cpu, memory_mb, stop_requested, first_seen_at) FROM stdin;
main	stray	33d5bd9dbfc304a4825b8140278f0f18	\N	1	64	f	2026-12-29 05:36:23.664334+00
\.


--
-- Data for Name: sandboxes; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.sandboxes (id, status, owner_agent_id, holder, lease_gen, fencing_token, project, template, cpu, memory_mb, resources, region, labels, stream_memory, command, env, ttl_seconds, persistent, on_host_loss, grace_seconds, metadata, request_digest, adopted, moving, moves, claim_by, exit_code, boot_ms, detail, cause, actor, created_at, placed_at, started_at, updated_at) FROM stdin;
plain	running	main	33d5bd9dbfc304a4825b8140278f0f18	1798522583550469	1798522583550469	default	\N	1	512	\N	\N	\N	\N	\N	\N	\N	f	keep	300	\N	05c3f69c56cf106683d695d2e94ef90e	f	f	0	\N	\N	16	\N	host	\N	2026-12-29 05:36:23.550469+00	2026-12-29 05:36:23.550469+00	2026-12-29 05:36:23.566992+00	2026-12-29 05:36:23.566992+00
templated	running	main	33d5bd9dbfc304a4825b8140278f0f18	1798522583581730	1798522583581730	default	small	0.5	128	\N	\N	\N	\N	\N	\N	\N	f	keep	300	\N	1c1dc46eb76fe8c89af96abc2a12fe25	f	f	0	\N	\N	5	\N	host	\N	2026-12-29 05:36:23.58173+00	2026-12-29 05:36:23.58173+00	2026-12-29 05:36:23.586757+00	2026-12-29 05:36:23.586757+00
defaults-spelt-out	running	main	33d5bd9dbfc304a4825b8140278f0f18	1798522583590282	1798522583590282	default	\N	1	512	\N	\N	\N	f	\N	\N	\N	f	keep	300	\N	05c3f69c56cf106683d695d2e94ef90e	f	f	0	\N	\N	3	\N	host	\N	2026-12-29 05:36:23.590282+00	2026-12-29 05:36:23.590282+00	2026-12-29 05:36:23.593761+00	2026-12-29 05:36:23.593761+00
everything	running	main	33d5bd9dbfc304a4825b8140278f0f18	1798522583600024	1798522583600024	default	small	1.25	300	{"gpu": 0.5}	eu	{"rack": "r1"}	t	["sleep", "600"]	{"GREETING": "é🙂 \\"quoted\\""}	86400.5	t	replace	7	{"owner": "ci"}	4efc183e92470b0d7a695bdeca960bf0	f	f	0	\N	\N	4	\N	host	\N	2026-12-29 05:36:23.600024+00	2026-12-29 05:36:23.600024+00	2026-12-29 05:36:23.604967+00	2026-12-29 05:36:23.604967+00
starting	starting	main	33d5bd9dbfc304a4825b8140278f0f18	1798522583608690	1798522583608690	default	\N	1	512	\N	\N	\N	\N	\N	\N	\N	f	keep	300	\N	05c3f69c56cf106683d695d2e94ef90e	f	f	0	\N	\N	\N	it's "over"\n\\ é🙂	host	\N	2026-12-29 05:36:23.60869+00	2026-12-29 05:36:23.60869+00	\N	2026-12-29 05:36:23.611849+00
paused	paused	main	33d5bd9dbfc304a4825b8140278f0f18	1798522583614800	1798522583614800	default	\N	1	512	\N	\N	\N	\N	\N	\N	\N	f	keep	300	\N	05c3f69c56cf106683d695d2e94ef90e	f	f	0	\N	\N	3	it's "over"\n\\ é🙂	host	\N	2026-12-29 05:36:23.6148+00	2026-12-29 05:36:23.6148+00	2026-12-29 05:36:23.617789+00	2026-12-29 05:36:23.620744+00
failed	failed	main	33d5bd9dbfc304a4825b8140278f0f18	1798522583623561	1798522583623561	default	\N	1	512	\N	\N	\N	\N	\N	\N	\N	f	keep	300	\N	05c3f69c56cf106683d695d2e94ef90e	f	f	0	\N	\N	3	it's "over"\n\\ é🙂	host	\N	2026-12-29 05:36:23.623561+00	2026-12-29 05:36:23.623561+00	2026-12-29 05:36:23.626761+00	2026-12-29 05:36:23.629861+00
deleted	deleted	main	33d5bd9dbfc304a4825b8140278f0f18	1798522583635867	1798522583635867	default	\N	1	512	\N	\N	\N	\N	\N	\N	\N	f	keep	300	\N	05c3f69c56cf106683d695d2e94ef90e	f	f	0	\N	\N	4	it's "over"\n\\ é🙂	host	\N	2026-12-29 05:36:23.635867+00	2026-12-29 05:36:23.635867+00	2026-12-29 05:36:23.639059+00	2026-12-29 05:36:23.642316+00
stopping	stopping	main	33d5bd9dbfc304a4825b8140278f0f18	1798522583646294	1798522583646294	default	\N	1	512	\N	\N	\N	\N	\N	\N	\N	f	keep	300	\N	05c3f69c56cf106683d695d2e94ef90e	f	f	0	\N	\N	3	\N	client	\N	2026-12-29 05:36:23.646294+00	2026-12-29 05:36:23.646294+00	2026-12-29 05:36:23.649301+00	2026-12-29 05:36:23.653201+00
lost	lost	silent	32c9b487d3e38351e3628096c75bf384	1798522583693277	1798522583693277	default	\N	1	512	\N	\N	{"doomed": "yes"}	\N	\N	\N	\N	f	keep	300	\N	ab13ac33d1d7f7813324fdeef10f3de4	f	f	0	\N	\N	3	its host is silent	reclaimed	\N	2026-12-29 05:36:23.693277+00	2026-12-29 05:36:23.693277+00	2026-12-29 05:36:23.696604+00	2026-12-29 05:36:23.874342+00
moved	running	heir	8c79b3a3fb99b76c7434eba2a82b68a6	1798522583883823	1798522583883823	default	\N	1	512	\N	\N	{"doomed": "yes"}	\N	\N	\N	\N	f	replace	300	\N	ca088b06ed3c561cf4b07df188718ddc	f	f	1	2026-12-29 05:36:25.883823+00	\N	12	\N	host	\N	2026-12-29 05:36:23.699689+00	2026-12-29 05:36:23.883823+00	2026-12-29 05:36:23.895616+00	2026-12-29 05:36:23.895616+00
before-reboot	running	rebooted	d5b2b6c5550f7c03c0a98c1aff4064f9	1798522583911249	1798522583911249	default	\N	1	512	\N	us	\N	\N	\N	\N	\N	f	keep	86400	\N	84f10f9d399dec78a4467b22277d2fe4	f	f	0	\N	\N	3	\N	host	\N	2026-12-29 05:36:23.911249+00	2026-12-29 05:36:23.911249+00	2026-12-29 05:36:23.914312+00	2026-12-29 05:36:23.914312+00
creating	creating	main	33d5bd9dbfc304a4825b8140278f0f18	1798522584068246	1798522584068246	default	\N	1	512	\N	eu	\N	\N	\N	\N	\N	f	keep	300	\N	bcbadf1747d4767653ca8166c4da6744	f	f	0	\N	\N	\N	\N	placed	\N	2026-12-29 05:36:24.068246+00	2026-12-29 05:36:24.068246+00	\N	2026-12-29 05:36:24.068246+00
blue	creating	main	33d5bd9dbfc304a4825b8140278f0f18	1798522584380959	1798522584380959	blue	\N	1	512	\N	\N	\N	\N	\N	\N	\N	f	keep	300	\N	05c3f69c56cf106683d695d2e94ef90e	f	f	0	\N	\N	\N	\N	placed	client-206c94c8a6	2026-12-29 05:36:24.380959+00	2026-12-29 05:36:24.380959+00	\N	2026-12-29 05:36:24.380959+00
\.


--
-- Data for Name: schema_migrations; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.schema_migrations (version, applied_at) FROM stdin;
1	2026-12-29 05:36:23.161279+00
2	2026-12-29 05:36:23.161279+00
3	2026-12-29 05:36:23.161279+00
4	2026-12-29 05:36:23.161279+00
5	2026-12-29 05:36:23.161279+00
6	2026-12-29 05:36:23.161279+00
7	2026-12-29 05:36:23.161279+00
8	2026-12-29 05:36:23.161279+00
9	2026-12-29 05:36:23.161279+00
10	2026-12-29 05:36:23.161279+00
\.


--
-- Data for Name: silences; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.silences (id, agent_id, ended_at, duration, clock_ms) FROM stdin;
1	main	2026-12-29 05:36:23.734581+00	00:10:00.250049	600190
2	heir	2026-12-29 05:36:23.74088+00	00:10:00.033196	600190
3	main	2026-12-29 05:36:23.757557+00	00:10:00.022976	1200190
4	heir	2026-12-29 05:36:23.761969+00	00:10:00.021089	1200190
5	main	2026-12-29 05:36:23.795258+00	00:10:00.037701	1800190
6	heir	2026-12-29 05:36:23.798782+00	00:10:00.036813	1800190
7	main	2026-12-29 05:36:23.830701+00	00:05:10.035443	2110190
8	heir	2026-12-29 05:36:23.834919+00	00:05:10.036137	2110190
9	main	2026-12-29 05:36:23.943326+00	00:10:00.112625	2710190
10	heir	2026-12-29 05:36:23.951576+00	00:10:00.116657	2710190
11	main	2026-12-29 05:36:23.979154+00	00:10:00.035828	3310190
12	heir	2026-12-29 05:36:23.985068+00	00:10:00.033492	3310190
13	main	2026-12-29 05:36:24.011096+00	00:10:00.031942	3910190
14	heir	2026-12-29 05:36:24.019107+00	00:10:00.034039	3910190
15	main	2026-12-29 05:36:24.047245+00	00:00:10.036149	3920190
16	heir	2026-12-29 05:36:24.052697+00	00:00:10.03359	3920190
\.


--
-- Data for Name: templates; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.templates (name, cpu, memory_mb) FROM stdin;
small	0.5	128
\.


--
-- Data for Name: tokens; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.tokens (name, hash, role, agent_id, project, joined_holder, created_at, revoked_at) FROM stdin;
admin-97a92d2a92	97a92d2a92df68ac95374a74414d8a82cb45323e43326f67e4ad6eaff4141b21	admin	\N	\N	\N	2026-12-29 05:36:24.172694+00	\N
client-206c94c8a6	206c94c8a60250e4bdc012e6641380f8a0ac1ee2032dd7f95bbd21068106c211	client	\N	blue	\N	2026-12-29 05:36:24.373832+00	\N
operator-9bb60d6480	9bb60d648092df2725ddf8a2623b7e48117d4571d71b7b13e523011ff29cb2fb	operator	\N	\N	\N	2026-12-29 05:36:24.383972+00	2026-12-29 05:36:24.386113+00
\.


--
-- Data for Name: transitions; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.transitions (from_status, to_status, made_by) FROM stdin;
creating	starting	host
creating	running	host
starting	running	host
starting	paused	host
starting	failed	host
starting	deleted	host
running	running	host
running	paused	host
running	failed	host
running	deleted	host
paused	running	host
paused	paused	host
paused	failed	host
paused	deleted	host
lost	running	host
lost	paused	host
lost	failed	host
lost	deleted	host
stopping	deleted	host
creating	stopping	client
starting	stopping	client
running	stopping	client
paused	stopping	client
lost	stopping	client
creating	deleted	client
creating	creating	scheduler
creating	failed	scheduler
starting	lost	reclaim
starting	failed	reclaim
starting	creating	reclaim
running	lost	reclaim
running	failed	reclaim
running	creating	reclaim
paused	lost	reclaim
paused	failed	reclaim
paused	creating	reclaim
lost	lost	reclaim
lost	failed	reclaim
lost	creating	reclaim
stopping	deleted	reclaim
stopping	lost	drain
creating	running	adoption
starting	running	adoption
running	running	adoption
paused	running	adoption
lost	running	adoption
stopping	running	adoption
deleted	running	adoption
failed	running	adoption
\.


--
-- Name: events_recorded_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.events_recorded_seq', 62, true);


--
-- Name: silences_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.silences_id_seq', 16, true);


--
-- Name: agent_leases agent_leases_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.agent_leases
    ADD CONSTRAINT agent_leases_pkey PRIMARY KEY (agent_id);


--
-- Name: agents agents_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.agents
    ADD CONSTRAINT agents_pkey PRIMARY KEY (id);


--
-- Name: command_output command_output_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.command_output
    ADD CONSTRAINT command_output_pkey PRIMARY KEY (command_id, seq);


--
-- Name: commands commands_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.commands
    ADD CONSTRAINT commands_pkey PRIMARY KEY (id);


--
-- Name: drain_holds drain_holds_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.drain_holds
    ADD CONSTRAINT drain_holds_pkey PRIMARY KEY (agent_id, name);


--
-- Name: event_numbering event_numbering_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.event_numbering
    ADD CONSTRAINT event_numbering_pkey PRIMARY KEY (only_row);


--
-- Name: fleet fleet_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.fleet
    ADD CONSTRAINT fleet_pkey PRIMARY KEY (only_row);


--
-- Name: former_holders former_holders_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.former_holders
    ADD CONSTRAINT former_holders_pkey PRIMARY KEY (agent_id, holder);


--
-- Name: left_copies left_copies_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.left_copies
    ADD CONSTRAINT left_copies_pkey PRIMARY KEY (agent_id, sandbox_id, fencing_token);


--
-- Name: orphans orphans_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.orphans
    ADD CONSTRAINT orphans_pkey PRIMARY KEY (agent_id, sandbox_id);


--
-- Name: sandboxes sandboxes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sandboxes
    ADD CONSTRAINT sandboxes_pkey PRIMARY KEY (id);


--
-- Name: schema_migrations schema_migrations_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.schema_migrations
    ADD CONSTRAINT schema_migrations_pkey PRIMARY KEY (version);


--
-- Name: silences silences_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.silences
    ADD CONSTRAINT silences_pkey PRIMARY KEY (id);


--
-- Name: templates templates_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.templates
    ADD CONSTRAINT templates_pkey PRIMARY KEY (name);


--
-- Name: tokens tokens_hash_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_hash_key UNIQUE (hash);


--
-- Name: tokens tokens_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (name);


--
-- Name: transitions transitions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.transitions
    ADD CONSTRAINT transitions_pkey PRIMARY KEY (from_status, to_status, made_by);


--
-- Name: commands_by_transaction; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX commands_by_transaction ON public.commands USING btree (changed_xid);


--
-- Name: commands_unclaimed; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX commands_unclaimed ON public.commands USING btree (agent_id) WHERE (claim_gen IS NULL);


--
-- Name: drain_holds_evicting; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX drain_holds_evicting ON public.drain_holds USING btree (agent_id) WHERE (move OR (deadline IS NOT NULL));


--
-- Name: events_by_transaction; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX events_by_transaction ON public.events USING btree (xid);


--
-- Name: events_in_order; Type: INDEX; Schema: public; Owner: -
--

CREATE UNIQUE INDEX events_in_order ON public.events USING btree (id) WHERE (id IS NOT NULL);


--
-- Name: events_of_host; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX events_of_host ON public.events USING btree (agent_id, id) WHERE (id IS NOT NULL);


--
-- Name: events_of_sandbox; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX events_of_sandbox ON public.events USING btree (sandbox_id) WHERE (id IS NOT NULL);


--
-- Name: left_copies_of_sandbox; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX left_copies_of_sandbox ON public.left_copies USING btree (sandbox_id);


--
-- Name: sandboxes_awaited; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sandboxes_awaited ON public.sandboxes USING btree (claim_by) WHERE ((status = 'creating'::text) AND (claim_by IS NOT NULL));


--
-- Name: sandboxes_between_hosts; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sandboxes_between_hosts ON public.sandboxes USING btree (placed_at) WHERE ((holder IS NULL) AND (NOT public.has_ended(status)));


--
-- Name: sandboxes_ended; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sandboxes_ended ON public.sandboxes USING btree (updated_at) WHERE public.has_ended(status);


--
-- Name: sandboxes_owned; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sandboxes_owned ON public.sandboxes USING btree (owner_agent_id) WHERE (NOT public.has_ended(status));


--
-- Name: tokens_of_host; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX tokens_of_host ON public.tokens USING btree (agent_id) WHERE (agent_id IS NOT NULL);


--
-- Name: tokens_revoked; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX tokens_revoked ON public.tokens USING btree (revoked_at) WHERE (revoked_at IS NOT NULL);


--
-- Name: agents drain_by_hand; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER drain_by_hand AFTER UPDATE OF draining ON public.agents FOR EACH ROW WHEN (((new.draining <> old.draining) AND (NOT public.by_controller()))) EXECUTE FUNCTION public.drain_by_hand();


--
-- Name: sandboxes guard_inserted_generations; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER guard_inserted_generations AFTER INSERT ON public.sandboxes REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION public.guard_generations();


--
-- Name: sandboxes guard_one_owner; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER guard_one_owner AFTER UPDATE ON public.sandboxes REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT WHEN ((NOT public.by_controller())) EXECUTE FUNCTION public.guard_one_owner();


--
-- Name: sandboxes guard_sandbox; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER guard_sandbox BEFORE UPDATE ON public.sandboxes FOR EACH ROW EXECUTE FUNCTION public.guard_sandbox();


--
-- Name: sandboxes guard_updated_generations; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER guard_updated_generations AFTER UPDATE ON public.sandboxes REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION public.guard_generations();


--
-- Name: sandboxes record_sandbox; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER record_sandbox AFTER UPDATE ON public.sandboxes FOR EACH ROW WHEN (((((new.status IS DISTINCT FROM old.status) OR (new.fencing_token IS DISTINCT FROM old.fencing_token)) OR (new.ttl_seconds IS DISTINCT FROM old.ttl_seconds)) OR (new.persistent IS DISTINCT FROM old.persistent))) EXECUTE FUNCTION public.record_sandbox();


--
-- Name: agent_leases record_silence; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER record_silence AFTER UPDATE OF horizon_ms ON public.agent_leases FOR EACH ROW WHEN ((((new.renewed_at - old.renewed_at) > ('00:00:00.002'::interval * (NULLIF(current_setting('tenure.renew_interval_ms'::text, true), ''::text))::double precision)) AND (new.holder = old.holder) AND (old.released_gen < old.term) AND (COALESCE(old.ended, 'expired'::text) = ANY (ARRAY['expired'::text, 'reclaimed'::text])))) EXECUTE FUNCTION public.record_silence();


--
-- Name: tokens refuse_change; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER refuse_change BEFORE UPDATE ON public.tokens FOR EACH ROW WHEN (((old.revoked_at IS NOT NULL) OR (new.revoked_at IS NULL))) EXECUTE FUNCTION public.refuse('a token can only be revoked, once', 'Make a new one with `tenure token create`.');


--
-- Name: drain_holds refuse_direct_change; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER refuse_direct_change BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.drain_holds FOR EACH STATEMENT WHEN (((NOT public.by_controller()) AND (pg_trigger_depth() = 0))) EXECUTE FUNCTION public.refuse('agents.draining would no longer match the holds', 'Use POST /v1/agents/{id}/drain and /undrain.');


--
-- Name: agent_leases refuse_going_back; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER refuse_going_back BEFORE UPDATE ON public.agent_leases FOR EACH ROW WHEN (((new.lease_gen < old.lease_gen) OR (new.horizon_ms < old.horizon_ms))) EXECUTE FUNCTION public.refuse('a generation or a horizon never goes back', 'End a lease with POST /v1/agents/{id}/fence.');


--
-- Name: agent_leases refuse_removal; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER refuse_removal BEFORE DELETE OR TRUNCATE ON public.agent_leases FOR EACH STATEMENT WHEN ((NOT public.by_controller())) EXECUTE FUNCTION public.refuse('a host may still be acting on its lease', 'End a lease with POST /v1/agents/{id}/fence.');


--
-- Name: agents refuse_removal; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER refuse_removal BEFORE DELETE OR TRUNCATE ON public.agents FOR EACH STATEMENT WHEN ((NOT public.by_controller())) EXECUTE FUNCTION public.refuse('a host may still own sandboxes', 'Forget a host with DELETE /v1/agents/{id}.');


--
-- Name: sandboxes refuse_removal; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER refuse_removal BEFORE DELETE OR TRUNCATE ON public.sandboxes FOR EACH STATEMENT WHEN ((NOT public.by_controller())) EXECUTE FUNCTION public.refuse('a row belongs to its owner, and removing it would not stop the workload on that host', 'To stop one: UPDATE sandboxes SET status = ''stopping'' WHERE id = ... AND owner_agent_id = ... AND lease_gen <= ...; the controller prunes ended rows.');


--
-- Name: tokens refuse_removal; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER refuse_removal BEFORE DELETE OR TRUNCATE ON public.tokens FOR EACH STATEMENT EXECUTE FUNCTION public.refuse('controllers would go on accepting the token', 'Use `tenure token revoke NAME`.');


--
-- Name: sandboxes reserve_inserted; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER reserve_inserted AFTER INSERT ON public.sandboxes REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION public.reserve_inserted();


--
-- Name: sandboxes reserve_updated; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER reserve_updated AFTER UPDATE ON public.sandboxes REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION public.reserve_updated();


--
-- Name: agent_leases stamp_change; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER stamp_change BEFORE UPDATE ON public.agent_leases FOR EACH ROW WHEN ((new.changed_xid <> pg_current_xact_id())) EXECUTE FUNCTION public.stamp_change();


--
-- Name: agents stamp_change; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER stamp_change BEFORE UPDATE ON public.agents FOR EACH ROW WHEN ((new.changed_xid <> pg_current_xact_id())) EXECUTE FUNCTION public.stamp_change();


--
-- Name: command_output command_output_command_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.command_output
    ADD CONSTRAINT command_output_command_id_fkey FOREIGN KEY (command_id) REFERENCES public.commands(id) ON DELETE CASCADE;


--
-- PostgreSQL database dump complete
--

\unrestrict dods9655zfkQBDPxO9EfehUv3fmezMrVPb1kywHJaUw8zAoBeWDpyLUwKaePo9J

