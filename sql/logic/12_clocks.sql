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

-- Whether a moment on the fleet clock is safely past. The clock is stepped once a tick, and may have
-- been up to three ticks behind when the moment was worked out from it, so those are added.
CREATE OR REPLACE FUNCTION has_passed(moment_ms numeric) RETURNS boolean STABLE
RETURN fleet_clock_ms() > moment_ms + 3 * timing_ms('tick');
