-- Hosts, their leases, and the state that the whole fleet shares.

CREATE TABLE fleet (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    clock_ms bigint NOT NULL DEFAULT 0,
    ticked_by text,
    next_reclaim_ms bigint NOT NULL DEFAULT 0,
    hosts_forgotten bigint NOT NULL DEFAULT 0,
    brake_mode text NOT NULL DEFAULT 'auto' CHECK (brake_mode IN ('auto', 'hold', 'release')),
    brake_tripped boolean NOT NULL DEFAULT false,
    brake_engaged boolean NOT NULL
        GENERATED ALWAYS AS (brake_mode = 'hold' OR (brake_mode = 'auto' AND brake_tripped)) STORED,
    brake_rearms boolean NOT NULL DEFAULT false,
    braked_ms bigint NOT NULL DEFAULT 0,
    renew_interval interval NOT NULL DEFAULT '10s',
    lease_ttl interval NOT NULL DEFAULT '60s',
    stale_after interval NOT NULL DEFAULT '30s'
) WITH (fillfactor = 10);
INSERT INTO fleet DEFAULT VALUES;

-- Half of each page stays free and only the key is indexed, so that renewals and heartbeats are
-- HOT updates.
CREATE TABLE agent_leases (
    agent_id text COLLATE "C" PRIMARY KEY,
    changed_xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
    lease_gen bigint NOT NULL DEFAULT 0,
    expires_at timestamptz NOT NULL DEFAULT 'epoch',
    renewed_at timestamptz NOT NULL DEFAULT 'epoch',
    horizon_ms bigint NOT NULL DEFAULT 0,
    released_gen bigint NOT NULL DEFAULT -1,
    term bigint,
    holder text COLLATE "C",
    ended text DEFAULT 'never_held',
    barred boolean NOT NULL DEFAULT false,
    confirmed_dead boolean NOT NULL DEFAULT false
) WITH (fillfactor = 50);

CREATE TABLE agents (
    id text COLLATE "C" PRIMARY KEY,
    changed_xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
    region text,
    heartbeat_at timestamptz NOT NULL DEFAULT 'epoch',
    holder text COLLATE "C",
    draining boolean NOT NULL DEFAULT false,
    cpu_total numeric NOT NULL DEFAULT 0,
    cpu_reserved numeric NOT NULL DEFAULT 0,
    cpu_unaccounted numeric NOT NULL DEFAULT 0,
    cpu_used numeric NOT NULL
        GENERATED ALWAYS AS (trim_scale(cpu_reserved + cpu_unaccounted)) STORED,
    memory_mb_total bigint NOT NULL DEFAULT 0,
    memory_mb_reserved bigint NOT NULL DEFAULT 0,
    memory_mb_unaccounted bigint NOT NULL DEFAULT 0,
    memory_mb_used bigint NOT NULL
        GENERATED ALWAYS AS (memory_mb_reserved + memory_mb_unaccounted) STORED,
    net_slots_total bigint NOT NULL DEFAULT 0,
    net_slots_reserved bigint NOT NULL DEFAULT 0,
    net_slots_unaccounted bigint NOT NULL DEFAULT 0,
    net_slots_used bigint NOT NULL
        GENERATED ALWAYS AS (net_slots_reserved + net_slots_unaccounted) STORED,
    resources jsonb NOT NULL DEFAULT '{}',
    resources_used jsonb NOT NULL DEFAULT '{}',
    labels jsonb NOT NULL DEFAULT '{}',
    artifacts jsonb NOT NULL DEFAULT '[]',
    stream_memory boolean NOT NULL DEFAULT false,
    can_freeze boolean NOT NULL DEFAULT false,
    penalised_until timestamptz NOT NULL DEFAULT 'epoch',
    shrank_at timestamptz NOT NULL DEFAULT 'epoch',
    stale_noted boolean NOT NULL DEFAULT true,
    out_since timestamptz DEFAULT 'epoch'
) WITH (fillfactor = 50);

CREATE TABLE former_holders (
    agent_id text COLLATE "C" NOT NULL,
    holder text COLLATE "C" NOT NULL,
    horizon_ms bigint NOT NULL,
    PRIMARY KEY (agent_id, holder)
);

CREATE TABLE drain_holds (
    agent_id text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    reason text,
    move boolean NOT NULL DEFAULT false,
    deadline timestamptz,
    deadline_clock_ms bigint,
    actor text,
    created_at timestamptz NOT NULL DEFAULT statement_timestamp(),
    PRIMARY KEY (agent_id, name)
);
CREATE INDEX drain_holds_evicting ON drain_holds (agent_id) WHERE move OR deadline IS NOT NULL;

CREATE TABLE templates (
    name text COLLATE "C" PRIMARY KEY,
    cpu numeric NOT NULL CHECK (cpu > 0),
    memory_mb bigint NOT NULL CHECK (memory_mb > 0)
);

-- The controller marks each of its transactions and passes its settings in them (begin.sql).
CREATE FUNCTION by_controller() RETURNS boolean STABLE
RETURN coalesce(current_setting('tenure.controller', true), '') = 'on';

CREATE FUNCTION timing_ms(name text) RETURNS bigint STABLE
RETURN current_setting('tenure.' || name || '_ms')::bigint;

CREATE FUNCTION timing(name text) RETURNS interval STABLE
RETURN timing_ms(name) * interval '1 millisecond';

CREATE FUNCTION epoch_ms(moment timestamptz) RETURNS bigint STABLE
RETURN floor(date_part('epoch', moment) * 1000);

-- The items of a batch whose rows the transaction's lock statement got.
CREATE FUNCTION held(items json) RETURNS json STABLE LANGUAGE plpgsql AS $$
DECLARE
    left_out text[] := current_setting('tenure.left_out');
BEGIN
    IF left_out = '{}' THEN
        RETURN items;
    END IF;
    RETURN (SELECT json_agg(item) FROM json_array_elements(items) AS item
            WHERE item ->> 'key' <> ALL (left_out));
END $$;

CREATE FUNCTION next_generation(highest bigint) RETURNS bigint STABLE
RETURN greatest(highest + 1, (date_part('epoch', statement_timestamp()) * 1000000)::bigint);

CREATE FUNCTION fleet_clock_ms() RETURNS bigint STABLE LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT clock_ms FROM fleet WHERE only_row);
END $$;

-- The fleet clock may have lagged by three ticks when the moment was read from it.
CREATE FUNCTION has_passed(moment_ms numeric) RETURNS boolean STABLE
RETURN fleet_clock_ms() > moment_ms + 3 * timing_ms('tick');

-- `stale_noted` keeps a host stale until it heartbeats, even if the clock steps back.
-- Both clocks must agree, so that neither a jump nor an outage of ours stops a sandbox early.
CREATE FUNCTION is_past_deadline(h drain_holds) RETURNS boolean STABLE
RETURN h.deadline <= statement_timestamp() AND h.deadline_clock_ms <= fleet_clock_ms();

CREATE FUNCTION is_fresh(a agents) RETURNS boolean STABLE
RETURN NOT a.stale_noted AND a.heartbeat_at > statement_timestamp() - timing('stale_after');

-- `ended` keeps a term over even if the clock steps back past its expiry.
CREATE FUNCTION is_live(l agent_leases) RETURNS boolean STABLE
RETURN l.ended IS NULL AND l.expires_at > statement_timestamp();

CREATE FUNCTION is_held_by_another(l agent_leases, holder text) RETURNS boolean STABLE
RETURN l.holder IS NOT NULL AND l.holder <> holder AND NOT has_passed(l.horizon_ms);

-- Why a request for the lease is refused; NULL if it is not.
CREATE FUNCTION lease_refusal(l agent_leases, holder text, named_gen bigint) RETURNS text STABLE
RETURN CASE WHEN l.barred THEN 'fenced_by_operator'
            WHEN is_held_by_another(l, holder) THEN 'lease_held'
            WHEN named_gen <= l.released_gen THEN 'released' END;

-- Why the lease does not cover a write by this holder with this token; NULL if it does.
CREATE FUNCTION lease_objection(l agent_leases, holder text, token bigint) RETURNS text STABLE
RETURN CASE WHEN l.holder IS DISTINCT FROM holder OR NOT is_live(l) THEN 'lease_expired'
            WHEN token NOT BETWEEN l.term AND l.lease_gen THEN 'stale_generation' END;

CREATE FUNCTION lease_document(l agent_leases) RETURNS text STABLE
RETURN format('{"lease_gen":%s,"term":%s,"ttl_ms":%s,"interval_ms":%s,"expires_at":%s}',
              l.lease_gen, l.term, timing_ms('lease_ttl'), timing_ms('renew_interval'),
              to_json(l.expires_at));

-- Custom resources are objects of amounts, such as {"gpu": 2}.
CREATE FUNCTION add_resources(a jsonb, b jsonb) RETURNS jsonb IMMUTABLE STRICT
RETURN (SELECT coalesce(jsonb_object_agg(key, amount), '{}')
        FROM (SELECT key, trim_scale(sum(value::numeric)) AS amount
              FROM (SELECT * FROM jsonb_each(a) UNION ALL SELECT * FROM jsonb_each(b)) AS parts
              GROUP BY key) AS sums
        WHERE amount <> 0);

CREATE FUNCTION negate_resources(a jsonb) RETURNS jsonb IMMUTABLE STRICT
RETURN (SELECT jsonb_object_agg(key, -value::numeric) FROM jsonb_each(a));

CREATE AGGREGATE sum_resources(jsonb) (SFUNC = add_resources, STYPE = jsonb);

CREATE FUNCTION resources_fit(wanted jsonb, used jsonb, total jsonb) RETURNS boolean IMMUTABLE
RETURN NOT EXISTS (SELECT FROM jsonb_each(wanted)
                   WHERE value::numeric + coalesce((used -> key)::numeric, 0)
                         > coalesce((total -> key)::numeric, 0));

-- The recheck of a placement, in two halves. src/core/host.c makes the same judgement on a snapshot.
CREATE FUNCTION host_suits(a agents, l agent_leases, region text, labels jsonb, template text,
                           stream_memory boolean, on_host_loss text) RETURNS boolean STABLE
RETURN NOT a.draining AND is_fresh(a) AND is_live(l)
   AND (region IS NULL OR a.region = region)
   AND (labels IS NULL OR a.labels @> labels)
   AND (template IS NULL OR a.artifacts ? template)
   AND (a.stream_memory OR stream_memory IS NOT TRUE)
   AND (a.can_freeze OR on_host_loss = 'keep');

CREATE FUNCTION host_has_room(a agents, cpu numeric, memory_mb numeric, net_slots bigint,
                              resources jsonb) RETURNS boolean STABLE
RETURN a.cpu_used + cpu <= a.cpu_total
   AND a.memory_mb_used + memory_mb <= a.memory_mb_total
   AND a.net_slots_used + net_slots <= a.net_slots_total
   AND (resources IS NULL OR resources_fit(resources, a.resources_used, a.resources));

CREATE FUNCTION host_document(a agents, l agent_leases) RETURNS json STABLE
RETURN json_strip_nulls(json_build_object(
    'id', a.id, 'region', a.region,
    'stale', NOT is_fresh(a), 'fenced', NOT is_live(l), 'draining', a.draining,
    'barred', l.barred, 'confirmed_dead', l.confirmed_dead,
    'released', l.released_gen >= coalesce(l.term, 0),
    'heartbeat_at', nullif(a.heartbeat_at, 'epoch'),
    'heartbeat_age_seconds',
        round(extract(epoch FROM statement_timestamp() - nullif(a.heartbeat_at, 'epoch')), 3),
    'lease_gen', l.lease_gen, 'term', l.term, 'expires_at', nullif(l.expires_at, 'epoch'),
    'lease_remaining_seconds',
        round(extract(epoch FROM nullif(l.expires_at, 'epoch') - statement_timestamp()), 3),
    'cpu_total', a.cpu_total, 'cpu_used', a.cpu_used,
    'memory_mb_total', a.memory_mb_total, 'memory_mb_used', a.memory_mb_used,
    'net_slots_total', a.net_slots_total, 'net_slots_used', a.net_slots_used,
    'resources', a.resources, 'resources_used', a.resources_used,
    'labels', a.labels, 'artifacts', a.artifacts,
    'stream_memory', a.stream_memory, 'can_freeze', a.can_freeze,
    'sandboxes', a.net_slots_reserved,
    'holds', (SELECT coalesce(jsonb_agg(to_jsonb(h) - 'agent_id' - 'deadline_clock_ms'
                                        ORDER BY h.name), '[]')
              FROM drain_holds AS h WHERE h.agent_id = a.id)));

-- A page of a listing, from up to one more document than it holds, and their cursors.
CREATE FUNCTION page(documents json[], cursors text[], size integer) RETURNS text STABLE
RETURN format('{"items":%s,"next":%s}', to_json(coalesce(documents[:size], '{}')),
              CASE WHEN cardinality(cursors) > size THEN to_json(cursors[size])::text
                   ELSE 'null' END);
