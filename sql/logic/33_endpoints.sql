-- Which sandboxes serve, and where. A row has room for one copy's endpoints, and loses them with that
-- copy, so an old copy can never be listed beside its successor. A lease's expiry has no part in it:
-- leases also expire when the control plane is at fault.

-- Whether it accepts connections on its ports or, if it has none, its main process runs.
CREATE OR REPLACE FUNCTION is_serving(s sandboxes) RETURNS boolean IMMUTABLE LANGUAGE sql AS $$
    SELECT s.status = 'running' AND CASE WHEN s.ports IS NULL THEN (s.exits > s.restarts) IS NOT TRUE
                                         ELSE s.accepting IS TRUE AND s.endpoints IS NOT NULL END
$$;

CREATE OR REPLACE FUNCTION forget_endpoints() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.endpoints := NULL;
    NEW.accepting := NULL;
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER forget_endpoints BEFORE UPDATE ON sandboxes
FOR EACH ROW WHEN (NEW.ports IS NOT NULL AND (NEW.fencing_token <> OLD.fencing_token
                                              OR NEW.holder IS NULL OR has_ended(NEW.status)))
EXECUTE FUNCTION forget_endpoints();

-- The event also wakes the sandbox's host, which corrects the row if a late write has made it wrong.
CREATE OR REPLACE FUNCTION record_serving()
RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF is_serving(NEW) THEN
        INSERT INTO serving_sandboxes VALUES (NEW.id, NEW.project, NEW.group_name) ON CONFLICT DO NOTHING;
    ELSIF is_serving(OLD) THEN
        DELETE FROM serving_sandboxes WHERE sandbox_id = NEW.id;
    ELSE
        RETURN NULL;
    END IF;
    INSERT INTO events (kind, agent_id, sandbox_id, project, lease_gen, cause, actor, detail)
    VALUES ('sandbox_serving', OLD.owner_agent_id, NEW.id, NEW.project, NEW.lease_gen,
            CASE WHEN NEW.status = OLD.status THEN 'host' ELSE coalesce(NEW.cause, 'sql') END, NEW.actor,
            jsonb_build_object('serving', is_serving(NEW),
                               'endpoints', coalesce(NEW.endpoints, OLD.endpoints)));
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER record_serving AFTER UPDATE ON sandboxes
FOR EACH ROW WHEN (NEW.ports IS NOT NULL AND (NEW.status, NEW.accepting, NEW.endpoints) IS DISTINCT FROM
                                             (OLD.status, OLD.accepting, OLD.endpoints))
EXECUTE FUNCTION record_serving();

-- A host's new holder will give out the ports of the last, whose rows may stay `running` for much longer
-- than a port rests. A lease must not wait for a row, so the list of endpoints checks the holder too.
CREATE OR REPLACE FUNCTION unlist_former_holder() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    UPDATE sandboxes SET accepting = false
    WHERE id = ANY (ARRAY(SELECT id FROM sandboxes
                          WHERE owner_agent_id = OLD.agent_id AND holder = OLD.holder
                            AND NOT has_ended(status) AND accepting
                          FOR NO KEY UPDATE SKIP LOCKED));
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER unlist_former_holder AFTER UPDATE OF holder ON agent_leases
FOR EACH ROW WHEN (NEW.holder <> OLD.holder) EXECUTE FUNCTION unlist_former_holder();
