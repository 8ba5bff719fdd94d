-- Holds a running controller of Tenure 0.1.0 to the fleet's timers, where its statements do not do so by
-- calling timing(). Its flags can differ from them if it stalled while a newer controller's took over.

-- Completes its grants as renew.sql and start_term.sql make theirs.
CREATE OR REPLACE FUNCTION complete_grant() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.ttl := CASE WHEN NEW.term = OLD.term THEN renewed_ttl(OLD, timing('lease_ttl'))
                    ELSE timing('lease_ttl') END;
    NEW.expires_at := statement_timestamp() + NEW.ttl;
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER complete_grant BEFORE UPDATE OF horizon_ms ON agent_leases
FOR EACH ROW WHEN (by_controller() AND controller_logic_version() = 0)
EXECUTE FUNCTION complete_grant();

-- As brake_count in core/brake.c.
CREATE OR REPLACE FUNCTION most_hosts_are_silent() RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT silent >= 3 AND 2 * silent > counted
    FROM (SELECT count(*) FILTER (WHERE l.renewed_at + l.ttl / 2 < statement_timestamp()), count(*)
          FROM agents AS a JOIN agent_leases AS l ON l.agent_id = a.id
          WHERE a.net_slots_reserved > 0 AND NOT a.draining
            AND coalesce(l.ended, 'expired') = 'expired') AS hosts (silent, counted)
$$;

-- It counts silent hosts by its own --lease-ttl. With a shorter one than hosts were given, it would trip
-- the brake on a healthy fleet. With a longer one, it would lift the brake, and run the fleet clock on,
-- while hosts are cut off. So a step with the wrong verdict is dropped, which leaves the clock standing.
CREATE OR REPLACE FUNCTION drop_misjudged_step() RETURNS trigger LANGUAGE plpgsql AS $$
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

CREATE OR REPLACE TRIGGER drop_misjudged_step BEFORE UPDATE OF ticked_by ON fleet
FOR EACH ROW WHEN (by_controller() AND controller_logic_version() = 0)
EXECUTE FUNCTION drop_misjudged_step();
