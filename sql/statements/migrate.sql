-- Applies the missing migrations, all or none, one controller at a time. Refuses a newer schema.
DO $$
DECLARE
    migrations json := current_setting('tenure.migrations')::json -> 0 -> 'migrations';
    known integer := json_array_length(migrations);
    applied integer;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('tenure migrations'));
    IF current_setting('server_version_num')::integer < 150000 THEN
        RAISE EXCEPTION 'PostgreSQL 15 or later is needed, and this is %',
            current_setting('server_version');
    END IF;
    IF current_setting('server_encoding') NOT IN ('UTF8', 'SQL_ASCII') THEN
        RAISE EXCEPTION 'the database''s encoding is %; create it with ENCODING UTF8',
            current_setting('server_encoding');
    END IF;

    IF to_regclass('schema_migrations') IS NULL THEN
        CREATE TABLE IF NOT EXISTS schema_migrations (
            version integer PRIMARY KEY,
            applied_at timestamptz NOT NULL DEFAULT now()
        );
    END IF;
    SELECT coalesce(max(version), 0) INTO applied FROM schema_migrations;
    IF applied > known THEN
        RAISE EXCEPTION 'the database''s schema is version %, newer than this program''s %; run a newer tenured',
            applied, known;
    END IF;
    FOR version IN applied + 1 .. known LOOP
        EXECUTE migrations ->> (version - 1);
        INSERT INTO schema_migrations VALUES (version);
    END LOOP;
END $$
