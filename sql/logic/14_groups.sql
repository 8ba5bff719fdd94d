-- Groups: who their members are, keeping them apart, and moving them one at a time.

-- The host's id, region or value of a label, whichever a spread names; NULL if it has none.
CREATE OR REPLACE FUNCTION place_of(a agents, spread text) RETURNS text IMMUTABLE LANGUAGE sql AS $$
    SELECT CASE spread WHEN 'host' THEN a.id WHEN 'region' THEN nullif(a.region, '')
                       ELSE a.labels ->> spread END
$$;

-- Controllers read a host's members again when its members_xid has changed.
CREATE OR REPLACE FUNCTION note_membership() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    was_on text := CASE WHEN NOT has_ended(OLD.status) THEN OLD.owner_agent_id END;
    is_on text := CASE WHEN NOT has_ended(NEW.status) THEN NEW.owner_agent_id END;
BEGIN
    IF has_ended(NEW.status) THEN
        DELETE FROM group_members WHERE sandbox_id = NEW.id;
    ELSIF has_ended(OLD.status) IS NOT FALSE OR is_on IS DISTINCT FROM was_on THEN
        INSERT INTO group_members
        VALUES (NEW.id, NEW.project, NEW.group_name, is_on,
                (SELECT place_of(a, NEW.spread) FROM agents AS a WHERE a.id = is_on), NEW.moving)
        ON CONFLICT (sandbox_id) DO UPDATE
        SET agent_id = excluded.agent_id, placed_in = excluded.placed_in,
            is_on_its_way = excluded.is_on_its_way;
    ELSIF NEW.moving OR is_serving(NEW) THEN
        UPDATE group_members SET is_on_its_way = NEW.moving
        WHERE sandbox_id = NEW.id AND is_on_its_way <> NEW.moving;
    END IF;
    IF is_on IS DISTINCT FROM was_on THEN
        UPDATE agents SET members_xid = pg_current_xact_id()
        WHERE id IN (was_on, is_on) AND members_xid IS DISTINCT FROM pg_current_xact_id();
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER note_membership AFTER INSERT OR UPDATE ON sandboxes
FOR EACH ROW WHEN (NEW.group_name IS NOT NULL) EXECUTE FUNCTION note_membership();

-- A group's unfinished sandboxes, queued ones included. OFFSET 0 has each fetched by its id.
CREATE OR REPLACE FUNCTION members_of(owner text, name text) RETURNS SETOF sandboxes
STABLE LANGUAGE sql AS $$
    SELECT s.* FROM group_members AS m,
         LATERAL (SELECT * FROM sandboxes WHERE id = m.sandbox_id OFFSET 0) AS s
    WHERE m.project = owner AND m.group_name = name
$$;

-- Lets one transaction at a time place or evict a group's members. It never waits, so it may be called
-- with leases locked: whoever is refused writes nothing, and tries again. The functions that call it are
-- VOLATILE, so each of their later queries sees all that the last holder committed.
CREATE OR REPLACE FUNCTION try_lock_group(owner text, name text) RETURNS boolean
RETURN pg_try_advisory_xact_lock(7423, hashtext(owner || '/' || name));

-- Whether a sandbox's spread lets it be on this host. The controller chooses by the same rule, in
-- src/core/groups.c. A member holds its place for as long as it has an owner, and may always stay there.
CREATE OR REPLACE FUNCTION is_apart(a agents, owner text, name text, spread text, sandbox text)
RETURNS boolean STABLE LANGUAGE plpgsql AS $$
BEGIN
    IF spread IS NULL
       OR EXISTS (SELECT FROM group_members WHERE sandbox_id = sandbox AND agent_id = a.id) THEN
        RETURN true;
    ELSIF spread = 'host' THEN
        RETURN NOT EXISTS (SELECT FROM group_members
                           WHERE group_name = name AND project = owner AND agent_id = a.id);
    END IF;
    RETURN place_of(a, spread) IS NOT NULL AND NOT EXISTS (
        SELECT FROM group_members AS m
        WHERE m.group_name = name AND m.project = owner AND m.agent_id IS NOT NULL
          AND m.sandbox_id IS DISTINCT FROM sandbox
          AND (SELECT place_of(other, spread) FROM agents AS other WHERE other.id = m.agent_id)
              = place_of(a, spread));
END $$;

-- Those of a batch of one group's sandboxes that may not go to the hosts chosen for them, because a
-- member is in that place already, or is put there earlier in the batch. All of them, if the group is locked.
CREATE OR REPLACE FUNCTION not_apart(owner text, name text, ids text[], hosts text[], spreads text[])
RETURNS text[] VOLATILE LANGUAGE plpgsql AS $$
BEGIN
    IF NOT try_lock_group(owner, name) THEN
        RETURN ids;
    END IF;
    RETURN ARRAY(
        WITH chosen AS MATERIALIZED (
            SELECT r.*, (SELECT a FROM agents AS a WHERE a.id = r.agent_id) AS host
            FROM unnest(ids, hosts, spreads) WITH ORDINALITY AS r (id, agent_id, spread, nth)
        ), first_there AS (
            SELECT DISTINCT ON (each, place_of(c.host, each)) each AS spread, c.id
            FROM chosen AS c, (SELECT DISTINCT unnest(spreads)) AS asked (each)
            ORDER BY each, place_of(c.host, each), c.nth
        )
        SELECT c.id FROM chosen AS c
        WHERE (c.spread, c.id) NOT IN (SELECT * FROM first_there)
           OR NOT is_apart(c.host, owner, name, c.spread, c.id));
END $$;

-- The member that must serve again before a drain moves this one; NULL if there is none. One that is
-- itself on its way serves nobody, so it waits for nobody.
CREATE OR REPLACE FUNCTION awaited_member(owner text, name text, sandbox text)
RETURNS text STABLE LANGUAGE sql AS $$
    SELECT CASE WHEN NOT bool_or(sandbox_id = sandbox) THEN min(sandbox_id) END
    FROM group_members WHERE group_name = name AND project = owner AND is_on_its_way
$$;

-- The one of a group's sandboxes that a drain may stop now; NULL if it must wait.
CREATE OR REPLACE FUNCTION next_to_move(owner text, name text, ids text[])
RETURNS text VOLATILE LANGUAGE plpgsql AS $$
BEGIN
    IF NOT try_lock_group(owner, name) THEN
        RETURN NULL;
    END IF;
    RETURN (SELECT id FROM unnest(ids) AS id WHERE awaited_member(owner, name, id) IS NULL LIMIT 1);
END $$;
