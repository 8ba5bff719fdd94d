-- Drain holds: their deadlines, their limit, and taking one from psql.

-- A drain's deadline must pass on the wall clock and on the fleet clock, so that neither a jump of
-- the first nor an outage of ours stops a sandbox early.
CREATE OR REPLACE FUNCTION is_past_deadline(h drain_holds) RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT h.deadline <= statement_timestamp() AND h.deadline_clock_ms <= fleet_clock_ms()
$$;

-- Holds that a host takes are counted apart from operators', so that it cannot crowd those out.
CREATE OR REPLACE FUNCTION has_too_many_holds(host text, hold text, for_host boolean)
RETURNS boolean STABLE
RETURN (SELECT count(*) >= 64 FROM drain_holds
        WHERE agent_id = host AND name <> hold AND by_host = (for_host IS TRUE));

-- Setting agents.draining by hand takes or lifts a hold named "sql".
CREATE OR REPLACE FUNCTION drain_by_hand()
RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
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

CREATE OR REPLACE TRIGGER drain_by_hand AFTER UPDATE OF draining ON agents
FOR EACH ROW WHEN (NEW.draining <> OLD.draining AND NOT by_controller())
EXECUTE FUNCTION drain_by_hand();
