-- Which controllers are at work, and how a feature keeps out those that are too old to know its
-- rules. During an upgrade, controllers of two versions share the database.

-- The controller marks each of its transactions and passes its settings in them (begin.sql).
CREATE OR REPLACE FUNCTION by_controller() RETURNS boolean STABLE
RETURN coalesce(current_setting('tenure.controller', true), '') = 'on';

-- The version of this logic that the calling controller was built with. Tenure 0.1.0 gives none.
CREATE OR REPLACE FUNCTION controller_logic_version() RETURNS integer STABLE
RETURN coalesce(nullif(current_setting('tenure.logic_version', true), ''), '0')::integer;

-- Fails if a feature in use has barred the calling controller. Tenure 0.1.0 gets a SQLSTATE that it
-- takes for an outage, so that hosts and clients go to another. A later one knows TN003, and once a tick
-- has met that it refuses every request by itself.
CREATE OR REPLACE FUNCTION admit_controller() RETURNS void STABLE LANGUAGE plpgsql AS $$
DECLARE
    feature text := (SELECT required_by FROM schema_logic
                     WHERE only_row AND least_version > controller_logic_version());
BEGIN
    IF feature IS NOT NULL THEN
        RAISE EXCEPTION 'this controller is too old for %, which this fleet uses; upgrade it', feature
            USING ERRCODE = CASE controller_logic_version() WHEN 0 THEN '57P03' ELSE 'TN003' END;
    END IF;
END $$;

-- For the writes of Tenure 0.1.0 that do not go through locked().
CREATE OR REPLACE FUNCTION admit_writer() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM admit_controller();
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER admit_writer BEFORE INSERT ON tokens
FOR EACH STATEMENT WHEN (by_controller() AND controller_logic_version() = 0)
EXECUTE FUNCTION admit_writer();

CREATE OR REPLACE TRIGGER admit_writer BEFORE INSERT ON commands
FOR EACH STATEMENT WHEN (by_controller() AND controller_logic_version() = 0)
EXECUTE FUNCTION admit_writer();

CREATE OR REPLACE TRIGGER admit_writer BEFORE INSERT OR DELETE ON templates
FOR EACH STATEMENT WHEN (by_controller() AND controller_logic_version() = 0)
EXECUTE FUNCTION admit_writer();

CREATE OR REPLACE TRIGGER admit_writer BEFORE UPDATE ON fleet
FOR EACH STATEMENT WHEN (by_controller() AND controller_logic_version() = 0)
EXECUTE FUNCTION admit_writer();

-- Whether a controller is live. The clock may have stepped back since its last tick.
CREATE OR REPLACE FUNCTION is_at_work(c controllers) RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT (statement_timestamp() BETWEEN c.seen_at - c.live_for AND c.seen_at + c.live_for) IS TRUE
$$;

-- Records that the calling controller is at work, and forgets those not seen for a day. It then counts
-- as live for ten of its ticks, and at least 3 s.
CREATE OR REPLACE FUNCTION note_controller(controller text, program_version text, its_flags jsonb)
RETURNS void LANGUAGE plpgsql AS $$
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

-- The same for an older controller, which passes its flags in every transaction, but for the grace.
CREATE OR REPLACE FUNCTION note_controller(controller text, program_version text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM note_controller(controller, program_version,
                            jsonb_object_agg(name, current_setting('tenure.' || name)::bigint))
    FROM unnest(ARRAY['renew_interval_ms', 'lease_ttl_ms', 'stale_after_ms']) AS name;
    PERFORM note_disagreement(controller);
END $$;

-- Tenure 0.1.0 does not announce itself, but it signs each step of the fleet clock.
CREATE OR REPLACE FUNCTION note_unannounced_controller() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM note_controller(NEW.ticked_by, '0.1.0');
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER note_unannounced_controller AFTER UPDATE OF ticked_by ON fleet
FOR EACH ROW WHEN (by_controller() AND controller_logic_version() = 0)
EXECUTE FUNCTION note_unannounced_controller();

-- Call this from the statement that first puts a feature to use, if a controller with logic older
-- than `needed` would break the feature's rule. While such a controller has been seen within a TTL,
-- it fails, and the caller gets 409 older_controller. Otherwise it bars those controllers for good.
CREATE OR REPLACE FUNCTION require_logic_version(needed integer, feature text)
RETURNS void LANGUAGE plpgsql AS $$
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
