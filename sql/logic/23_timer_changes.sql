-- How the fleet's timers change: at an operator's word or, until the first such word, by the flags
-- that controllers are started with. Here a set of timers is an object with the keys of timers_now().

CREATE OR REPLACE FUNCTION timers_now() RETURNS jsonb STABLE LANGUAGE sql AS $$
    SELECT to_jsonb(t) - 'only_row' - 'set_by' FROM timers AS t WHERE only_row
$$;

-- As timing_complete in core/timing.c, which has the reasons.
CREATE OR REPLACE FUNCTION timers_work_together(wanted jsonb) RETURNS boolean IMMUTABLE
RETURN (wanted -> 'lease_ttl_ms')::bigint >= 3 * (wanted -> 'renew_interval_ms')::bigint
   AND 2 * (wanted -> 'stale_after_ms')::bigint > 3 * (wanted -> 'renew_interval_ms')::bigint;

-- Keeps the margins of the present timers, which are about to be replaced. They hold until every
-- grant made under them has run out, and a host last heard now would have gone stale. Two intervals
-- are added for replies that are on their way, and for the fleet clock's lag. The end is counted on
-- that clock, so an outage, in which no host can hear of the change, does not use it up.
CREATE OR REPLACE FUNCTION keep_margins() RETURNS void LANGUAGE plpgsql AS $$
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

-- The caller has locked the fleet's row, so changes take turns and the clock stands meanwhile.
CREATE OR REPLACE FUNCTION change_timers(wanted jsonb, source text, actor text, reason text)
RETURNS void LANGUAGE plpgsql AS $$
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

-- Whether a live controller has other flags than these. Tenure 0.1.0 is on record only from its first
-- tick after the upgrade, and until then is known by its renewals.
CREATE OR REPLACE FUNCTION flags_are_contested(mine jsonb, is_starting boolean)
RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT EXISTS (SELECT FROM controllers AS c WHERE is_at_work(c) AND NOT mine @> c.flags)
    OR (is_starting AND EXISTS (
        SELECT FROM fleet AS f, agent_leases AS l
        WHERE f.ticked_by IS NOT NULL AND NOT EXISTS (SELECT FROM controllers WHERE name = f.ticked_by)
          AND l.renewed_at BETWEEN statement_timestamp() - 3 * f.renew_interval
                               AND statement_timestamp() + f.renew_interval))
$$;

-- Makes a controller's flags the fleet's timers, unless an operator has set those or another
-- controller contests it. After an outage every controller looks dead, so one that is not starting
-- must first have been back for as long as the others are given. One that is starting cannot wait
-- to see whether its predecessor ticks again, so it writes off those whose connections have closed.
CREATE OR REPLACE FUNCTION offer_flags(controller text, is_starting boolean)
RETURNS void LANGUAGE plpgsql AS $$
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

-- Once an operator has set the timers, flags count for nothing, and so cannot disagree.
CREATE OR REPLACE FUNCTION disagrees(c controllers) RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT set_by = 'flags' AND (NOT timers_now() @> c.flags) IS TRUE FROM timers WHERE only_row
$$;

CREATE OR REPLACE FUNCTION note_disagreement(controller text) RETURNS void LANGUAGE plpgsql AS $$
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
