-- The rule of replace_when = 'confirmed'. Such a copy never freezes, so time proves nothing about it.
-- Its sandbox is placed again only on somebody's word: its host's or an operator's that the copy has
-- stopped, which leaves the row with no holder; or that the holder which has the copy is off.

-- Whether this very holder was confirmed dead, and has not had the lease since. The word on one holder
-- says nothing of an earlier one, which may be another machine: a clone looks like a reboot. `ended`
-- outlasts an unfence, and start_term.sql carries it over when the holder changes.
CREATE OR REPLACE FUNCTION is_confirmed_off(l agent_leases, holder text)
RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT CASE WHEN l.holder = $2 THEN l.ended = 'confirmed_dead'
                ELSE (SELECT f.confirmed_off FROM former_holders AS f
                      WHERE f.agent_id = l.agent_id AND f.holder = $2) END IS TRUE
$$;

-- Whether a `confirmed` sandbox has a copy that may be running.
CREATE OR REPLACE FUNCTION needs_confirmation(s sandboxes, l agent_leases)
RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT s.replace_when IS NOT DISTINCT FROM 'confirmed' AND s.holder IS NOT NULL
       AND s.status NOT IN ('queued', 'creating', 'deleted', 'failed')
       AND NOT is_confirmed_off(l, s.holder)
$$;

-- The statements keep the rule. This keeps it for any that forgets to.
CREATE OR REPLACE FUNCTION guard_confirmed()
RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    lease agent_leases := (SELECT l FROM agent_leases AS l WHERE l.agent_id = OLD.owner_agent_id);
    said_stopped boolean := NEW.holder IS NULL AND NEW.fencing_token = OLD.fencing_token
        AND (OLD.status, NEW.cause) IN (('stopping', 'host'), ('starting', 'host_fault'),
                                        ('stopping', 'operator'))
        AND (NEW.cause = 'operator' OR (lease.holder = OLD.holder AND is_live(lease)));
BEGIN
    IF NEW.replace_when IS DISTINCT FROM OLD.replace_when THEN
        RAISE EXCEPTION 'the replace_when of sandbox % is fixed', OLD.id;
    END IF;
    IF needs_confirmation(OLD, lease) AND said_stopped IS NOT TRUE THEN
        RAISE EXCEPTION 'sandbox % has replace_when = confirmed, and % may still be running it',
            OLD.id, OLD.owner_agent_id
            USING HINT = 'Confirm that host dead, or the sandbox stopped.';
    END IF;
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER guard_confirmed BEFORE UPDATE ON sandboxes
FOR EACH ROW WHEN (NEW.replace_when IS DISTINCT FROM OLD.replace_when
                   OR (OLD.replace_when = 'confirmed'
                       AND (NEW.holder, NEW.fencing_token, NEW.owner_agent_id)
                           IS DISTINCT FROM (OLD.holder, OLD.fencing_token, OLD.owner_agent_id)))
EXECUTE FUNCTION guard_confirmed();
