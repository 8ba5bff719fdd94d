-- One set of timers for the fleet, and what is needed to change it while hosts are at work.

CREATE TABLE timers (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    renew_interval_ms bigint NOT NULL,
    lease_ttl_ms bigint NOT NULL,
    stale_after_ms bigint NOT NULL,
    reclaim_grace_ms bigint NOT NULL DEFAULT 300000,
    set_by text NOT NULL DEFAULT 'flags' CHECK (set_by IN ('flags', 'operator'))
);
INSERT INTO timers (renew_interval_ms, lease_ttl_ms, stale_after_ms)
SELECT extract(epoch FROM renew_interval) * 1000, extract(epoch FROM lease_ttl) * 1000,
       extract(epoch FROM stale_after) * 1000
FROM fleet;

COMMENT ON TABLE timers IS 'One row: the timers that every controller uses.';
COMMENT ON COLUMN timers.only_row IS 'Keeps the table to one row.';
COMMENT ON COLUMN timers.renew_interval_ms IS 'How often hosts are told to renew and heartbeat.';
COMMENT ON COLUMN timers.lease_ttl_ms IS 'How long a renewal lasts.';
COMMENT ON COLUMN timers.stale_after_ms IS 'The heartbeat age at which a host gets no new work.';
COMMENT ON COLUMN timers.reclaim_grace_ms IS 'The grace of a new sandbox that asks for none.';
COMMENT ON COLUMN timers.set_by IS 'flags, until an operator first sets them; then operator.';

CREATE TABLE former_timers (
    until_ms bigint PRIMARY KEY,
    renew_interval_ms bigint NOT NULL,
    lease_ttl_ms bigint NOT NULL,
    stale_after_ms bigint NOT NULL
);

COMMENT ON TABLE former_timers IS 'Timers that have been replaced, and whose margins may still be needed.';
COMMENT ON COLUMN former_timers.until_ms IS 'The fleet clock by which every grant made under them has run out.';
COMMENT ON COLUMN former_timers.renew_interval_ms IS 'As it was in timers.';
COMMENT ON COLUMN former_timers.lease_ttl_ms IS 'As it was in timers.';
COMMENT ON COLUMN former_timers.stale_after_ms IS 'As it was in timers.';

COMMENT ON COLUMN fleet.renew_interval IS 'A copy of the one in timers.';
COMMENT ON COLUMN fleet.lease_ttl IS 'A copy of the one in timers.';
COMMENT ON COLUMN fleet.stale_after IS 'The one in force: that in timers, or a longer one that still holds.';

-- A default gives the leases that exist their TTL without writing to each.
DO $$
BEGIN
    EXECUTE format('ALTER TABLE agent_leases ADD ttl interval DEFAULT %L', (SELECT lease_ttl FROM fleet));
END $$;
ALTER TABLE agent_leases ALTER ttl DROP DEFAULT;
COMMENT ON COLUMN agent_leases.ttl IS 'How long its last renewal was good for; NULL before its first.';

ALTER TABLE controllers ADD flags jsonb, ADD backend_pid integer, ADD live_since timestamptz,
    ADD live_for interval, ADD disagrees boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN controllers.flags IS 'The timers that it was started with.';
COMMENT ON COLUMN controllers.backend_pid IS 'The server process that took its last tick.';
COMMENT ON COLUMN controllers.live_since IS 'Since when it has been live without a break.';
COMMENT ON COLUMN controllers.live_for IS 'How long after a tick it counts as live.';
COMMENT ON COLUMN controllers.disagrees IS 'At its last tick flags set the timers, and its own were different.';
