-- Sandboxes, the changes of status that they may go through, and copies that outlive their rows.

CREATE FUNCTION has_ended(status text) RETURNS boolean IMMUTABLE
RETURN status IN ('deleted', 'failed');

-- owner_agent_id has no foreign key: an ended row outlives a forgotten host, and a key's locks
-- would fall outside the lock order.
CREATE TABLE sandboxes (
    id text COLLATE "C" PRIMARY KEY,
    status text NOT NULL CHECK (status IN ('creating', 'starting', 'running', 'paused', 'lost',
                                           'stopping', 'deleted', 'failed')),
    owner_agent_id text COLLATE "C" NOT NULL,
    holder text COLLATE "C" DEFAULT '',
    lease_gen bigint NOT NULL,
    fencing_token bigint NOT NULL DEFAULT 0,
    project text NOT NULL DEFAULT 'default',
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
    persistent boolean NOT NULL DEFAULT false,
    on_host_loss text NOT NULL DEFAULT 'keep',
    grace_seconds numeric NOT NULL DEFAULT 300,
    metadata jsonb,
    request_digest text,
    adopted boolean NOT NULL DEFAULT false,
    moving boolean NOT NULL DEFAULT false,
    moves integer NOT NULL DEFAULT 0,
    claim_by timestamptz,
    exit_code integer,
    boot_ms bigint,
    detail text,
    cause text,
    actor text,
    created_at timestamptz NOT NULL DEFAULT statement_timestamp(),
    placed_at timestamptz NOT NULL DEFAULT statement_timestamp(),
    started_at timestamptz,
    updated_at timestamptz NOT NULL DEFAULT statement_timestamp()
);
CREATE INDEX sandboxes_owned ON sandboxes (owner_agent_id) WHERE NOT has_ended(status);
CREATE INDEX sandboxes_awaited ON sandboxes (claim_by)
    WHERE status = 'creating' AND claim_by IS NOT NULL;
CREATE INDEX sandboxes_between_hosts ON sandboxes (placed_at)
    WHERE holder IS NULL AND NOT has_ended(status);
CREATE INDEX sandboxes_ended ON sandboxes (updated_at) WHERE has_ended(status);

CREATE TABLE transitions (
    from_status text NOT NULL,
    to_status text NOT NULL,
    made_by text NOT NULL,
    PRIMARY KEY (from_status, to_status, made_by)
);
INSERT INTO transitions
SELECT from_status, to_status, made_by
FROM (VALUES
    ('{creating}',                              '{starting,running}',              'host'),
    ('{starting,running,paused,lost}',          '{running,paused,failed,deleted}', 'host'),
    ('{stopping}',                              '{deleted}',                       'host'),
    ('{creating,starting,running,paused,lost}', '{stopping}',                      'client'),
    ('{creating}',                              '{deleted}',                       'client'),
    ('{creating}',                              '{creating,failed}',               'scheduler'),
    ('{starting,running,paused,lost}',          '{lost,failed,creating}',          'reclaim'),
    ('{stopping}',                              '{deleted}',                       'reclaim'),
    ('{stopping}',                              '{lost}',                          'drain'),
    ('{creating,starting,running,paused,lost,stopping,deleted,failed}', '{running}', 'adoption')
) AS rule (from_statuses, to_statuses, made_by),
    unnest(from_statuses::text[]) AS from_status, unnest(to_statuses::text[]) AS to_status;

CREATE TABLE left_copies (
    agent_id text COLLATE "C" NOT NULL,
    sandbox_id text COLLATE "C" NOT NULL,
    fencing_token bigint NOT NULL,
    left_at_gen bigint NOT NULL,
    PRIMARY KEY (agent_id, sandbox_id, fencing_token)
);
CREATE INDEX left_copies_of_sandbox ON left_copies (sandbox_id);

CREATE TABLE orphans (
    agent_id text COLLATE "C" NOT NULL,
    sandbox_id text COLLATE "C" NOT NULL,
    holder text COLLATE "C" NOT NULL,
    fencing_token bigint,
    cpu numeric NOT NULL,
    memory_mb bigint NOT NULL,
    stop_requested boolean NOT NULL DEFAULT false,
    first_seen_at timestamptz NOT NULL DEFAULT statement_timestamp(),
    PRIMARY KEY (agent_id, sandbox_id)
);

-- Whether a holder speaks of the row's present copy. A `replace` sandbox can leave a host and come
-- back, so there the token must be named.
CREATE FUNCTION is_copy_of(s sandboxes, holder text, token bigint) RETURNS boolean IMMUTABLE
RETURN s.holder IS NOT DISTINCT FROM holder
   AND coalesce(s.fencing_token = token, s.on_host_loss = 'keep');

-- Whether the wait for a sandbox's holder is over. A row with no holder has no copy to wait for.
CREATE FUNCTION is_overdue(s sandboxes, l agent_leases) RETURNS boolean STABLE
RETURN s.holder IS NULL OR l.confirmed_dead OR has_passed(
    s.grace_seconds * 1000
    + CASE WHEN s.holder = l.holder THEN l.horizon_ms
           ELSE (SELECT f.horizon_ms FROM former_holders AS f
                 WHERE f.agent_id = l.agent_id AND f.holder = s.holder) END);

-- A standing condition, rechecked under the lease lock by every statement that acts on it. A host
-- is 'reclaimed' once the rate limit has let it through, and only until its next term.
CREATE FUNCTION is_reclaimable(s sandboxes, l agent_leases) RETURNS boolean STABLE
RETURN NOT has_ended(s.status) AND is_overdue(s, l)
   AND (s.holder IS DISTINCT FROM l.holder OR l.ended IN ('reclaimed', 'confirmed_dead'))
   AND (l.confirmed_dead OR (SELECT brake_mode <> 'hold' FROM fleet WHERE only_row));

-- Why a sandbox may be placed again now; NULL if it may not.
CREATE FUNCTION cause_to_move(s sandboxes, a agents, l agent_leases) RETURNS text STABLE
RETURN CASE
    WHEN s.status = 'creating' THEN CASE
        WHEN l.confirmed_dead THEN 'confirmed_dead'
        WHEN (SELECT brake_mode = 'hold' FROM fleet WHERE only_row) THEN NULL
        WHEN s.holder IS DISTINCT FROM l.holder THEN 'holder_changed'
        WHEN NOT is_live(l) THEN 'host_fenced'
        WHEN NOT is_fresh(a) THEN 'host_stale'
        WHEN s.claim_by <= statement_timestamp() THEN 'claim_timeout' END
    WHEN s.on_host_loss = 'replace' AND s.status <> 'stopping' AND is_reclaimable(s, l) THEN
        CASE WHEN s.holder IS NULL THEN 'drain' ELSE 'reclaimed' END
END;

-- The status that reclaim gives a sandbox which is not placed again.
CREATE FUNCTION status_after_reclaim(s sandboxes, l agent_leases) RETURNS text STABLE
RETURN CASE
    WHEN s.status = 'stopping' THEN CASE WHEN s.moving THEN 'lost' ELSE 'deleted' END
    WHEN s.status = 'creating' THEN CASE WHEN s.moving THEN 'creating' ELSE 'failed' END
    WHEN s.on_host_loss = 'keep' AND (l.confirmed_dead OR s.holder IS DISTINCT FROM l.holder)
        THEN 'failed'
    ELSE 'lost'
END;

-- One more member of a JSON object; nothing if the value is null. A document made of these costs
-- under half of json_strip_nulls(json_build_object(...)), which writes it, parses it and writes it.
CREATE FUNCTION json_member(name text, value anyelement) RETURNS text STABLE LANGUAGE sql AS $$
    SELECT ',"' || name || '":' || to_json(value)::text
$$;

CREATE FUNCTION sandbox_document(s sandboxes) RETURNS text STABLE
RETURN concat(
    '{"id":', to_json(s.id), json_member('status', s.status),
    json_member('owner_agent_id', s.owner_agent_id), json_member('lease_gen', s.lease_gen),
    json_member('fencing_token', s.fencing_token), json_member('project', s.project),
    json_member('template', s.template), json_member('cpu', s.cpu),
    json_member('memory_mb', s.memory_mb), json_member('resources', coalesce(s.resources, '{}')),
    json_member('region', s.region), json_member('labels', coalesce(s.labels, '{}')),
    json_member('stream_memory', s.stream_memory IS TRUE), json_member('command', s.command),
    json_member('env', coalesce(s.env, '{}')), json_member('ttl_seconds', s.ttl_seconds),
    json_member('persistent', s.persistent), json_member('on_host_loss', s.on_host_loss),
    json_member('grace_seconds', s.grace_seconds),
    json_member('metadata', coalesce(s.metadata, '{}')),
    json_member('adopted', nullif(s.adopted, false)), json_member('moves', s.moves),
    json_member('exit_code', s.exit_code), json_member('boot_ms', s.boot_ms),
    json_member('detail', s.detail), json_member('cause', s.cause),
    json_member('created_at', s.created_at), json_member('started_at', s.started_at),
    json_member('updated_at', s.updated_at),
    '}');

CREATE FUNCTION lifecycle_document(s sandboxes) RETURNS json STABLE
RETURN json_strip_nulls(json_build_object(
    'ttl_seconds', s.ttl_seconds, 'persistent', s.persistent,
    'expires_at', CASE WHEN NOT s.persistent
                       THEN s.started_at + s.ttl_seconds * interval '1 second' END));
