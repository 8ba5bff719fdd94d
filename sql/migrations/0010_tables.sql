-- The tables as Tenure 0.1.0 has them, which is schema 10. A new database starts here; one of that
-- release has all this already. Each table's comments are what \d+ shows.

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

COMMENT ON TABLE fleet IS 'One row: the fleet clock, the brake, and the thresholds in force.';
COMMENT ON COLUMN fleet.only_row IS 'Keeps the table to one row.';
COMMENT ON COLUMN fleet.clock_ms IS 'The fleet clock: time during which a controller could reach the database and the brake was off.';
COMMENT ON COLUMN fleet.ticked_by IS 'The controller that last stepped the clock.';
COMMENT ON COLUMN fleet.next_reclaim_ms IS 'The fleet clock at which the rate limit lets the next host be reclaimed.';
COMMENT ON COLUMN fleet.hosts_forgotten IS 'Tells controllers to read all hosts afresh.';
COMMENT ON COLUMN fleet.brake_mode IS 'auto, hold or release.';
COMMENT ON COLUMN fleet.brake_tripped IS 'More than half of the counted hosts, and at least three, are silent.';
COMMENT ON COLUMN fleet.brake_engaged IS 'The clock stands still.';
COMMENT ON COLUMN fleet.brake_rearms IS 'A release goes back to auto once the brake is no longer tripped.';
COMMENT ON COLUMN fleet.braked_ms IS 'How long the brake has held while some host still renewed.';
COMMENT ON COLUMN fleet.renew_interval IS 'The --renew-interval of the controller that last ticked.';
COMMENT ON COLUMN fleet.lease_ttl IS 'Its --lease-ttl.';
COMMENT ON COLUMN fleet.stale_after IS 'Its --stale-after.';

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

COMMENT ON TABLE agent_leases IS 'Each host: whether it may act. Its row is locked first, by everything that decides.';
COMMENT ON COLUMN agent_leases.agent_id IS 'The host.';
COMMENT ON COLUMN agent_leases.changed_xid IS 'The transaction that last changed the row.';
COMMENT ON COLUMN agent_leases.lease_gen IS 'The latest generation issued to it.';
COMMENT ON COLUMN agent_leases.expires_at IS 'When the lease ends or ended; the epoch if it never had one.';
COMMENT ON COLUMN agent_leases.renewed_at IS 'Its last renewal, or request refused with lease_held.';
COMMENT ON COLUMN agent_leases.horizon_ms IS 'The fleet clock until which its holder may believe that it has the lease.';
COMMENT ON COLUMN agent_leases.released_gen IS 'The last generation of the last term that was released.';
COMMENT ON COLUMN agent_leases.term IS 'The first generation of its latest term.';
COMMENT ON COLUMN agent_leases.holder IS 'Hash of the boot that has or last had the lease.';
COMMENT ON COLUMN agent_leases.ended IS 'Why the term is over; NULL while it is open, or has only just expired.';
COMMENT ON COLUMN agent_leases.barred IS 'An operator has fenced it.';
COMMENT ON COLUMN agent_leases.confirmed_dead IS 'An operator has said that it is off.';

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

COMMENT ON TABLE agents IS 'Each host: whether it is there, and what it offers.';
COMMENT ON COLUMN agents.id IS 'The host.';
COMMENT ON COLUMN agents.changed_xid IS 'The transaction that last changed the row.';
COMMENT ON COLUMN agents.region IS 'From its last heartbeat.';
COMMENT ON COLUMN agents.heartbeat_at IS 'Its last heartbeat; the epoch if its holder has sent none.';
COMMENT ON COLUMN agents.holder IS 'Hash of the holder that sent that heartbeat.';
COMMENT ON COLUMN agents.draining IS 'Some hold in drain_holds stands.';
COMMENT ON COLUMN agents.cpu_total IS 'CPUs offered.';
COMMENT ON COLUMN agents.cpu_reserved IS 'By its unfinished sandboxes.';
COMMENT ON COLUMN agents.cpu_unaccounted IS 'Used on the host by something else.';
COMMENT ON COLUMN agents.cpu_used IS 'Reserved plus unaccounted.';
COMMENT ON COLUMN agents.memory_mb_total IS 'Memory offered.';
COMMENT ON COLUMN agents.memory_mb_reserved IS 'By its unfinished sandboxes.';
COMMENT ON COLUMN agents.memory_mb_unaccounted IS 'Used on the host by something else.';
COMMENT ON COLUMN agents.memory_mb_used IS 'Reserved plus unaccounted.';
COMMENT ON COLUMN agents.net_slots_total IS 'Network slots offered.';
COMMENT ON COLUMN agents.net_slots_reserved IS 'One for each unfinished sandbox.';
COMMENT ON COLUMN agents.net_slots_unaccounted IS 'Used on the host by something else.';
COMMENT ON COLUMN agents.net_slots_used IS 'Reserved plus unaccounted.';
COMMENT ON COLUMN agents.resources IS 'Custom resources offered.';
COMMENT ON COLUMN agents.resources_used IS 'Custom resources reserved.';
COMMENT ON COLUMN agents.labels IS 'From its last heartbeat.';
COMMENT ON COLUMN agents.artifacts IS 'The templates that it can start.';
COMMENT ON COLUMN agents.stream_memory IS 'It loads guest memory on demand.';
COMMENT ON COLUMN agents.can_freeze IS 'It can freeze a copy by itself, which replace sandboxes need.';
COMMENT ON COLUMN agents.shrank_at IS 'When it last offered less than before. What was placed earlier may no longer fit.';
COMMENT ON COLUMN agents.penalised_until IS 'It is scored last until then, for failing or ignoring starts.';
COMMENT ON COLUMN agents.stale_noted IS 'It was found stale, and stays so until its next heartbeat.';
COMMENT ON COLUMN agents.out_since IS 'Since when it has been stale or fenced; the epoch if that was planned.';

CREATE TABLE former_holders (
    agent_id text COLLATE "C" NOT NULL,
    holder text COLLATE "C" NOT NULL,
    horizon_ms bigint NOT NULL,
    PRIMARY KEY (agent_id, holder)
);

COMMENT ON TABLE former_holders IS 'Earlier boots of a host that still own sandboxes.';
COMMENT ON COLUMN former_holders.agent_id IS 'The host.';
COMMENT ON COLUMN former_holders.holder IS 'Hash of the boot.';
COMMENT ON COLUMN former_holders.horizon_ms IS 'Its last horizon, from which the grace of its sandboxes counts.';

CREATE TABLE drain_holds (
    agent_id text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    reason text,
    move boolean NOT NULL DEFAULT false,
    deadline timestamptz,
    deadline_clock_ms bigint,
    actor text,
    created_at timestamptz NOT NULL DEFAULT statement_timestamp(),
    by_host boolean NOT NULL DEFAULT false,
    PRIMARY KEY (agent_id, name)
);
CREATE INDEX drain_holds_evicting ON drain_holds (agent_id) WHERE move OR deadline IS NOT NULL;

COMMENT ON TABLE drain_holds IS 'The reasons for which hosts are draining.';
COMMENT ON COLUMN drain_holds.agent_id IS 'The host.';
COMMENT ON COLUMN drain_holds.name IS 'What lifts the hold.';
COMMENT ON COLUMN drain_holds.reason IS 'As given.';
COMMENT ON COLUMN drain_holds.move IS 'Its replace sandboxes move elsewhere.';
COMMENT ON COLUMN drain_holds.deadline IS 'Whatever is left then is stopped.';
COMMENT ON COLUMN drain_holds.deadline_clock_ms IS 'The same moment on the fleet clock, which must also have passed.';
COMMENT ON COLUMN drain_holds.actor IS 'The token or role that took it.';
COMMENT ON COLUMN drain_holds.created_at IS 'When it was taken.';
COMMENT ON COLUMN drain_holds.by_host IS 'The host took it, and may lift it.';

CREATE TABLE templates (
    name text COLLATE "C" PRIMARY KEY,
    cpu numeric NOT NULL CHECK (cpu > 0),
    memory_mb bigint NOT NULL CHECK (memory_mb > 0)
);

COMMENT ON TABLE templates IS 'Default sizes for templates. The templates themselves are files on hosts.';
COMMENT ON COLUMN templates.name IS 'As hosts list it among their artifacts.';
COMMENT ON COLUMN templates.cpu IS 'For requests that name none.';
COMMENT ON COLUMN templates.memory_mb IS 'For requests that name none.';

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

COMMENT ON TABLE sandboxes IS 'Each workload, and who may write to it. Scope changes by owner_agent_id and lease_gen.';
COMMENT ON COLUMN sandboxes.id IS 'The sandbox.';
COMMENT ON COLUMN sandboxes.status IS 'See transitions.';
COMMENT ON COLUMN sandboxes.owner_agent_id IS 'The only host that may write to the row.';
COMMENT ON COLUMN sandboxes.holder IS 'Hash of the boot of that host; NULL while no copy exists anywhere.';
COMMENT ON COLUMN sandboxes.lease_gen IS 'A write with an older token lands nowhere.';
COMMENT ON COLUMN sandboxes.fencing_token IS 'The generation of its placement, which names the present copy.';
COMMENT ON COLUMN sandboxes.project IS 'The project of the token that made it.';
COMMENT ON COLUMN sandboxes.template IS 'As requested.';
COMMENT ON COLUMN sandboxes.cpu IS 'Reserved on its owner until it ends.';
COMMENT ON COLUMN sandboxes.memory_mb IS 'Reserved on its owner until it ends.';
COMMENT ON COLUMN sandboxes.resources IS 'Reserved on its owner until it ends.';
COMMENT ON COLUMN sandboxes.region IS 'Required of its host.';
COMMENT ON COLUMN sandboxes.labels IS 'Required of its host.';
COMMENT ON COLUMN sandboxes.stream_memory IS 'Required of its host.';
COMMENT ON COLUMN sandboxes.command IS 'Its main process.';
COMMENT ON COLUMN sandboxes.env IS 'Its environment.';
COMMENT ON COLUMN sandboxes.ttl_seconds IS 'Its lifetime from the start of the copy.';
COMMENT ON COLUMN sandboxes.persistent IS 'It has no time limit.';
COMMENT ON COLUMN sandboxes.on_host_loss IS 'keep or replace.';
COMMENT ON COLUMN sandboxes.grace_seconds IS 'The wait after the horizon of its holder.';
COMMENT ON COLUMN sandboxes.metadata IS 'Strings of the caller.';
COMMENT ON COLUMN sandboxes.request_digest IS 'Tells a repeated request from another with the same id.';
COMMENT ON COLUMN sandboxes.adopted IS 'It was an orphan.';
COMMENT ON COLUMN sandboxes.moving IS 'It is on its way to another host, and is not given up.';
COMMENT ON COLUMN sandboxes.moves IS 'Times that it has been placed again.';
COMMENT ON COLUMN sandboxes.claim_by IS 'It moves on if it is still unclaimed then.';
COMMENT ON COLUMN sandboxes.exit_code IS 'Of its main process.';
COMMENT ON COLUMN sandboxes.boot_ms IS 'From placement to running.';
COMMENT ON COLUMN sandboxes.detail IS 'Words on its status.';
COMMENT ON COLUMN sandboxes.cause IS 'Why its status last changed.';
COMMENT ON COLUMN sandboxes.actor IS 'The token or role behind that change.';
COMMENT ON COLUMN sandboxes.created_at IS 'Its first placement.';
COMMENT ON COLUMN sandboxes.placed_at IS 'Its latest placement.';
COMMENT ON COLUMN sandboxes.started_at IS 'When the present copy first ran.';
COMMENT ON COLUMN sandboxes.updated_at IS 'The last write to the row.';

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

COMMENT ON TABLE transitions IS 'The legal changes of status. The trigger and the statements both read this table.';
COMMENT ON COLUMN transitions.from_status IS 'Before.';
COMMENT ON COLUMN transitions.to_status IS 'After.';
COMMENT ON COLUMN transitions.made_by IS 'Who makes the change.';

CREATE TABLE left_copies (
    agent_id text COLLATE "C" NOT NULL,
    sandbox_id text COLLATE "C" NOT NULL,
    fencing_token bigint NOT NULL,
    left_at_gen bigint NOT NULL,
    PRIMARY KEY (agent_id, sandbox_id, fencing_token)
);
CREATE INDEX left_copies_of_sandbox ON left_copies (sandbox_id);

COMMENT ON TABLE left_copies IS 'Copies that a host may still have, so that their rows are not pruned.';
COMMENT ON COLUMN left_copies.agent_id IS 'The host.';
COMMENT ON COLUMN left_copies.sandbox_id IS 'The sandbox.';
COMMENT ON COLUMN left_copies.fencing_token IS 'The copy.';
COMMENT ON COLUMN left_copies.left_at_gen IS 'An inventory under a later generation can confirm that it has gone.';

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

COMMENT ON TABLE orphans IS 'Copies on hosts that no sandbox accounts for.';
COMMENT ON COLUMN orphans.agent_id IS 'The host.';
COMMENT ON COLUMN orphans.sandbox_id IS 'What the host calls it.';
COMMENT ON COLUMN orphans.holder IS 'Hash of the boot that reported it.';
COMMENT ON COLUMN orphans.fencing_token IS 'NULL for an import.';
COMMENT ON COLUMN orphans.cpu IS 'As reported.';
COMMENT ON COLUMN orphans.memory_mb IS 'As reported.';
COMMENT ON COLUMN orphans.stop_requested IS 'An operator has said to stop it.';
COMMENT ON COLUMN orphans.first_seen_at IS 'Its first report.';

-- An event is written by the transaction that makes the change, and gets its id only after that has
-- committed (number_events.sql), so that ids appear in order and a reader misses none.
CREATE TABLE events (
    id bigint,
    recorded bigint GENERATED ALWAYS AS IDENTITY,
    xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
    at timestamptz NOT NULL DEFAULT statement_timestamp(),
    lease_gen bigint,
    kind text NOT NULL,
    agent_id text COLLATE "C",
    sandbox_id text COLLATE "C",
    cause text NOT NULL,
    actor text,
    detail jsonb
);
CREATE INDEX events_by_transaction ON events (xid);
CREATE UNIQUE INDEX events_in_order ON events (id) WHERE id IS NOT NULL;
CREATE INDEX events_of_host ON events (agent_id, id) WHERE id IS NOT NULL;
CREATE INDEX events_of_sandbox ON events (sandbox_id) WHERE id IS NOT NULL;

COMMENT ON TABLE events IS 'History, written by the transaction that made each change.';
COMMENT ON COLUMN events.id IS 'In order of commit, without gaps; NULL for up to a tick.';
COMMENT ON COLUMN events.recorded IS 'In order of writing.';
COMMENT ON COLUMN events.xid IS 'The transaction.';
COMMENT ON COLUMN events.at IS 'When.';
COMMENT ON COLUMN events.lease_gen IS 'The generation involved.';
COMMENT ON COLUMN events.kind IS 'What happened.';
COMMENT ON COLUMN events.agent_id IS 'The host.';
COMMENT ON COLUMN events.sandbox_id IS 'The sandbox.';
COMMENT ON COLUMN events.cause IS 'Why.';
COMMENT ON COLUMN events.actor IS 'The token or role behind it.';
COMMENT ON COLUMN events.detail IS 'Depends on the kind.';

CREATE TABLE event_numbering (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    last_id bigint NOT NULL DEFAULT 0,
    pruned_id bigint NOT NULL DEFAULT 0,
    numbered_as_of pg_snapshot NOT NULL DEFAULT '1:1:'
) WITH (fillfactor = 10);
INSERT INTO event_numbering DEFAULT VALUES;

COMMENT ON TABLE event_numbering IS 'One row: how far events have been numbered and pruned.';
COMMENT ON COLUMN event_numbering.only_row IS 'Keeps the table to one row.';
COMMENT ON COLUMN event_numbering.last_id IS 'The highest id given.';
COMMENT ON COLUMN event_numbering.pruned_id IS 'The highest id removed.';
COMMENT ON COLUMN event_numbering.numbered_as_of IS 'Events that this snapshot sees have ids.';

-- Unlogged, so that customers' bytes stay out of the WAL that renewals wait on.
CREATE UNLOGGED TABLE commands (
    id text COLLATE "C" PRIMARY KEY,
    changed_xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
    sandbox_id text COLLATE "C" NOT NULL,
    fencing_token bigint NOT NULL,
    agent_id text COLLATE "C" NOT NULL,
    holder text COLLATE "C" NOT NULL,
    kind text NOT NULL,
    payload text NOT NULL,
    claim_by timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    claim_gen bigint,
    attempt text,
    heard_at timestamptz,
    last_seq bigint NOT NULL DEFAULT 0,
    output_bytes bigint NOT NULL DEFAULT 0,
    result text
);
ALTER TABLE commands ALTER payload SET STORAGE EXTERNAL, ALTER result SET STORAGE EXTERNAL;
CREATE INDEX commands_unclaimed ON commands (agent_id) WHERE claim_gen IS NULL;
CREATE INDEX commands_by_transaction ON commands (changed_xid);

COMMENT ON TABLE commands IS 'Execs, transfers, pauses and resumes that are under way. Unlogged.';
COMMENT ON COLUMN commands.id IS 'The command.';
COMMENT ON COLUMN commands.changed_xid IS 'The transaction that added it or its output.';
COMMENT ON COLUMN commands.sandbox_id IS 'The sandbox.';
COMMENT ON COLUMN commands.fencing_token IS 'The copy.';
COMMENT ON COLUMN commands.agent_id IS 'Its host.';
COMMENT ON COLUMN commands.holder IS 'Hash of the boot of that host.';
COMMENT ON COLUMN commands.kind IS 'What to do.';
COMMENT ON COLUMN commands.payload IS 'What the claim answers.';
COMMENT ON COLUMN commands.claim_by IS 'It is withdrawn if it is still unclaimed then.';
COMMENT ON COLUMN commands.expires_at IS 'Nobody waits for it after this.';
COMMENT ON COLUMN commands.claim_gen IS 'The generation under which it was claimed.';
COMMENT ON COLUMN commands.attempt IS 'Lets that one claim be repeated.';
COMMENT ON COLUMN commands.heard_at IS 'The last word from its host.';
COMMENT ON COLUMN commands.last_seq IS 'The last piece of output.';
COMMENT ON COLUMN commands.output_bytes IS 'Output so far, in base64.';
COMMENT ON COLUMN commands.result IS 'As the host posted it.';

CREATE UNLOGGED TABLE command_output (
    command_id text COLLATE "C" NOT NULL REFERENCES commands ON DELETE CASCADE,
    seq bigint NOT NULL,
    stream text NOT NULL,
    data text NOT NULL,
    PRIMARY KEY (command_id, seq)
);
ALTER TABLE command_output ALTER data SET STORAGE EXTERNAL;

COMMENT ON TABLE command_output IS 'Output on its way to a caller. Unlogged.';
COMMENT ON COLUMN command_output.command_id IS 'The command.';
COMMENT ON COLUMN command_output.seq IS 'Its place in order.';
COMMENT ON COLUMN command_output.stream IS 'stdout or stderr.';
COMMENT ON COLUMN command_output.data IS 'In base64.';

-- Rows are never removed: the first one turns authentication on for good, and a name in the history
-- keeps its meaning.
CREATE TABLE tokens (
    name text COLLATE "C" PRIMARY KEY,
    hash text COLLATE "C" NOT NULL UNIQUE,
    role text NOT NULL CHECK (role IN ('admin', 'operator', 'client', 'read-only', 'host', 'join')),
    agent_id text COLLATE "C" CHECK ((agent_id IS NOT NULL) = (role = 'host')),
    project text CHECK ((project IS NOT NULL) = (role = 'client')),
    joined_holder text,
    created_at timestamptz NOT NULL DEFAULT statement_timestamp(),
    revoked_at timestamptz
);
CREATE INDEX tokens_of_host ON tokens (agent_id) WHERE agent_id IS NOT NULL;
CREATE INDEX tokens_revoked ON tokens (revoked_at) WHERE revoked_at IS NOT NULL;

COMMENT ON TABLE tokens IS 'Bearer tokens. Once there is a row, every route but health needs one.';
COMMENT ON COLUMN tokens.name IS 'What events and revocation call it.';
COMMENT ON COLUMN tokens.hash IS 'SHA-256 of its text.';
COMMENT ON COLUMN tokens.role IS 'What it may do.';
COMMENT ON COLUMN tokens.agent_id IS 'The host that a host token speaks for.';
COMMENT ON COLUMN tokens.project IS 'The project of a client token.';
COMMENT ON COLUMN tokens.joined_holder IS 'Hash of the boot that got it with a join token.';
COMMENT ON COLUMN tokens.created_at IS 'When it was made.';
COMMENT ON COLUMN tokens.revoked_at IS 'When it stopped working.';

CREATE TABLE silences (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    agent_id text COLLATE "C" NOT NULL,
    ended_at timestamptz NOT NULL DEFAULT statement_timestamp(),
    duration interval NOT NULL,
    clock_ms bigint NOT NULL
);

COMMENT ON TABLE silences IS 'The last 100,000 gaps of over two intervals between the renewals of a live host.';
COMMENT ON COLUMN silences.id IS 'In order.';
COMMENT ON COLUMN silences.agent_id IS 'The host.';
COMMENT ON COLUMN silences.ended_at IS 'The renewal that ended it.';
COMMENT ON COLUMN silences.duration IS 'Since the renewal before.';
COMMENT ON COLUMN silences.clock_ms IS 'The fleet clock when it ended.';

-- The busiest tables change enough to be analysed at every autovacuum. Their rows are found by key,
-- so a tenth of the usual sample serves the planner as well.
DO $$
DECLARE
    busy record;
BEGIN
    FOR busy IN
        SELECT attrelid::regclass AS relation, attname FROM pg_attribute
        WHERE attrelid = ANY ('{agents,agent_leases,sandboxes,events}'::regclass[])
          AND attnum > 0 AND NOT attisdropped
    LOOP
        EXECUTE format('ALTER TABLE %s ALTER %I SET STATISTICS 10', busy.relation, busy.attname);
    END LOOP;
END $$;

COMMENT ON TABLE schema_migrations IS 'The migrations that have been applied.';
COMMENT ON COLUMN schema_migrations.version IS 'Its number in sql/migrations.';
COMMENT ON COLUMN schema_migrations.applied_at IS 'When.';
