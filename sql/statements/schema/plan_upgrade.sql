-- Lets one controller at a time go on to upgrade.sql, refuses a database that this program must not
-- use, and works out what is missing. If hosts are renewing, another controller is serving them, and
-- the upgrade's locks will hold that one up: it then gets half of their interval and no more.
DO $$
DECLARE
    offered json := current_setting('tenure.schema');
    oldest integer := offered -> 'migrations' -> 0 ->> 'version';
    newest integer := offered -> 'migrations' -> -1 ->> 'version';
    logic integer := offered ->> 'logic_version';
    had_schema integer := 0;
    had_logic integer := 0;
    least_logic integer := 0;
    allowed_ms bigint;
BEGIN
    -- Having an id lets end_abandoned.sql free the lock promptly, should we go silent with it.
    PERFORM pg_current_xact_id(), pg_advisory_xact_lock(hashtext('tenure migrations'));
    IF current_setting('server_version_num')::integer < 150000 THEN
        RAISE EXCEPTION 'PostgreSQL 15 or later is needed, and this is %',
            current_setting('server_version');
    END IF;
    IF current_setting('server_encoding') NOT IN ('UTF8', 'SQL_ASCII') THEN
        RAISE EXCEPTION 'the database''s encoding is %; create it with ENCODING UTF8',
            current_setting('server_encoding');
    END IF;
    IF current_setting('session_replication_role') = 'replica' THEN
        RAISE EXCEPTION 'session_replication_role is replica, which switches off the triggers that '
            'keep hosts from being overbooked; reset it for this role and database';
    END IF;

    IF to_regclass('schema_migrations') IS NOT NULL THEN
        SELECT coalesce(max(version), 0) INTO had_schema FROM schema_migrations;
    END IF;
    IF had_schema > newest THEN
        RAISE EXCEPTION 'the database''s schema is version %, newer than this program''s %; run a '
            'newer tenured', had_schema, newest;
    ELSIF had_schema BETWEEN 1 AND oldest - 1 THEN
        RAISE EXCEPTION 'the database''s schema is version %, from before the first release; start '
            'Tenure 0.1.0 on it once', had_schema;
    ELSIF had_schema >= 11 THEN -- which made schema_logic
        SELECT version, least_version INTO had_logic, least_logic FROM schema_logic;
    END IF;
    IF logic < least_logic THEN
        RAISE EXCEPTION 'this controller is too old for %, which this fleet uses; run a newer tenured',
            (SELECT required_by FROM schema_logic);
    END IF;

    IF had_schema > 0 AND (had_schema < newest OR had_logic < logic) THEN
        SELECT extract(epoch FROM f.renew_interval) * 1000 / 2 INTO allowed_ms FROM fleet AS f
        WHERE EXISTS (SELECT FROM agent_leases
                      WHERE renewed_at > statement_timestamp() - 3 * f.renew_interval);
    END IF;
    -- A controller's statements wait 100 ms for a lock. If one of them and the upgrade each want what
    -- the other has, the longer wait here makes that statement the one to try again.
    PERFORM set_config('lock_timeout', '250ms', true),
            set_config('statement_timeout', least(allowed_ms, 55000)::text, true),
            set_config('tenure.plan', json_build_object(
                'from_schema', had_schema, 'to_schema', newest, 'from_logic', had_logic,
                'to_logic', greatest(had_logic, logic), 'allowed_ms', allowed_ms)::text, true);
END $$
