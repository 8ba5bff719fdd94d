-- Restarts in place. A host counts a copy's exits and restarts, and sends both totals with each status,
-- so a write that is late or repeated changes nothing. It restarts only once the exit is recorded here.

CREATE OR REPLACE FUNCTION is_restarting(s sandboxes) RETURNS boolean IMMUTABLE LANGUAGE sql AS $$
    SELECT (s.exits > s.restarts) IS TRUE AND s.status IN ('running', 'paused')
$$;

-- One write can tell of a restart and of the exit that followed it.
CREATE OR REPLACE FUNCTION record_restart() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO events (kind, agent_id, sandbox_id, project, lease_gen, cause, actor, detail)
    SELECT kind, NEW.owner_agent_id, NEW.id, NEW.project, NEW.lease_gen,
           CASE WHEN by_controller() THEN 'host' ELSE 'sql' END, NEW.actor,
           detail || jsonb_build_object('fencing_token', NEW.fencing_token)
    FROM (VALUES (NEW.restarts > coalesce(OLD.restarts, 0), 'sandbox_restarted',
                  jsonb_build_object('restarts', NEW.restarts)),
                 (NEW.exits > coalesce(OLD.exits, 0), 'sandbox_exited',
                  coalesce(NEW.last_exit - 'at', '{}') || jsonb_build_object('exits', NEW.exits))
         ) AS news (happened, kind, detail)
    WHERE happened;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER record_restart AFTER UPDATE OF exits, restarts ON sandboxes
FOR EACH ROW WHEN (NEW.exits IS NOT NULL) EXECUTE FUNCTION record_restart();
