-- The files of an ended sandbox hold its disk_mb, on its host and in its project's account, for as
-- long as they have a row in kept_files. The statement that ends the sandbox adds that row, so the disk
-- is never free in between. Whoever writes to the table has locked the host.

CREATE OR REPLACE FUNCTION reserve_kept_files() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    UPDATE agents AS a
    SET disk_mb_reserved = a.disk_mb_reserved + coalesce(NEW.disk_mb, -OLD.disk_mb)
    WHERE a.id = coalesce(NEW.agent_id, OLD.agent_id) AND coalesce(NEW.disk_mb, OLD.disk_mb) > 0;
    PERFORM add_to_account(s.project, 0, 0, coalesce(NEW.disk_mb, -OLD.disk_mb), NULL, 0, 0)
    FROM sandboxes AS s
    WHERE s.id = coalesce(NEW.sandbox_id, OLD.sandbox_id) AND coalesce(NEW.disk_mb, OLD.disk_mb) > 0;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER reserve_kept_files AFTER INSERT OR DELETE ON kept_files
FOR EACH ROW EXECUTE FUNCTION reserve_kept_files();

-- Files last only as long as the boot that kept them, and are forgotten with their host.
CREATE OR REPLACE FUNCTION lose_kept_files() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    DELETE FROM kept_files WHERE agent_id = OLD.agent_id;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER lose_kept_files AFTER UPDATE OF holder ON agent_leases
FOR EACH ROW WHEN (NEW.holder <> OLD.holder) EXECUTE FUNCTION lose_kept_files();

CREATE OR REPLACE TRIGGER forget_kept_files AFTER DELETE ON agent_leases
FOR EACH ROW EXECUTE FUNCTION lose_kept_files();

-- NULL unless its files are kept now.
CREATE OR REPLACE FUNCTION files_kept_until(s sandboxes) RETURNS timestamptz STABLE LANGUAGE sql AS $$
    SELECT k.kept_until FROM kept_files AS k
    WHERE (k.sandbox_id, k.fencing_token) = (s.id, s.fencing_token) AND has_ended(s.status)
      AND k.kept_until > statement_timestamp()
$$;
