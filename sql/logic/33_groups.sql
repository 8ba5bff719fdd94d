-- Groups: who their members are.

CREATE OR REPLACE FUNCTION note_membership() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF has_ended(NEW.status) THEN
        DELETE FROM group_members WHERE sandbox_id = NEW.id;
    ELSE
        INSERT INTO group_members VALUES (NEW.id, NEW.project, NEW.group_name);
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER note_new_member AFTER INSERT ON sandboxes
FOR EACH ROW WHEN (NEW.group_name IS NOT NULL) EXECUTE FUNCTION note_membership();

CREATE OR REPLACE TRIGGER note_membership AFTER UPDATE OF status ON sandboxes
FOR EACH ROW WHEN (NEW.group_name IS NOT NULL AND has_ended(NEW.status) <> has_ended(OLD.status))
EXECUTE FUNCTION note_membership();

-- A group's unfinished sandboxes, queued ones included. OFFSET 0 has each fetched by its id.
CREATE OR REPLACE FUNCTION members_of(owner text, name text) RETURNS SETOF sandboxes
STABLE LANGUAGE sql AS $$
    SELECT s.* FROM group_members AS m,
         LATERAL (SELECT * FROM sandboxes WHERE id = m.sandbox_id OFFSET 0) AS s
    WHERE m.project = owner AND m.group_name = name
$$;
