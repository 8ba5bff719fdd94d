-- Generations, and the fleet clock, which runs only while a controller can reach the database.

CREATE OR REPLACE FUNCTION epoch_ms(moment timestamptz) RETURNS bigint STABLE
RETURN floor(date_part('epoch', moment) * 1000);

-- Above every earlier one, and at least the clock in microseconds, so a restore cannot rewind it.
CREATE OR REPLACE FUNCTION next_generation(highest bigint) RETURNS bigint STABLE
RETURN greatest(highest + 1, (date_part('epoch', statement_timestamp()) * 1000000)::bigint);

CREATE OR REPLACE FUNCTION fleet_clock_ms() RETURNS bigint STABLE LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT clock_ms FROM fleet WHERE only_row);
END $$;

-- Whether a moment on the fleet clock, and then a grace, are safely past. The clock is stepped once a
-- tick, and may have been up to three ticks behind when the moment was worked out from it, so those are
-- added. If that may have been under former timers, their tick counts, however long the grace.
CREATE OR REPLACE FUNCTION has_passed(moment_ms numeric, grace_ms numeric)
RETURNS boolean STABLE LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT f.clock_ms > moment_ms + grace_ms + 3 * tick_ms_of(greatest(
                       t.renew_interval_ms,
                       (SELECT max(renew_interval_ms) FROM former_timers WHERE until_ms >= moment_ms)))
            FROM fleet AS f, timers AS t WHERE f.only_row AND t.only_row);
END $$;

CREATE OR REPLACE FUNCTION has_passed(moment_ms numeric) RETURNS boolean STABLE
RETURN has_passed(moment_ms, 0);
