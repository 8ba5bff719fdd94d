-- Applies the missing migrations and installs the logic, all or nothing. Logic that is as new as
-- ours, or newer, stays. A rehearsal does the same and then undoes it.
DO $$
DECLARE
    offered json := current_setting('tenure.schema');
    plan record;
    step record;
    doing text := 'schema_migrations';
    detail text;
BEGIN
    SELECT * INTO plan FROM json_to_record(current_setting('tenure.plan')::json)
        AS p (from_schema integer, to_schema integer, from_logic integer, to_logic integer,
              allowed_ms bigint);
    IF (plan.from_schema, plan.from_logic) = (plan.to_schema, plan.to_logic) THEN
        RETURN;
    END IF;
    IF has_schema_privilege(current_schema(), 'CREATE') IS NOT TRUE THEN
        RAISE EXCEPTION 'the role % may not create tables here; make it the owner of the database',
            current_user;
    END IF;

    BEGIN
        IF to_regclass('schema_migrations') IS NULL THEN
            CREATE TABLE schema_migrations (
                version integer PRIMARY KEY,
                applied_at timestamptz NOT NULL DEFAULT now()
            );
        END IF;
        -- The logic that indexes are built on (00), then the migrations, then the rest of the logic.
        FOR step IN
            SELECT 2 AS stage, name, sql, version
            FROM json_to_recordset(offered -> 'migrations') AS m (name text, sql text, version integer)
            WHERE version > plan.from_schema
            UNION ALL
            SELECT CASE WHEN starts_with(name, '00') THEN 1 ELSE 3 END, name, sql, NULL
            FROM json_to_recordset(offered -> 'logic') AS l (name text, sql text)
            ORDER BY stage, name
        LOOP
            doing := step.name;
            EXECUTE replace(step.sql, '@schema@', quote_ident(current_schema()));
            INSERT INTO schema_migrations SELECT step.version WHERE step.version IS NOT NULL;
        END LOOP;
        UPDATE schema_logic SET version = plan.to_logic;

        IF offered ->> 'rehearse' THEN
            RAISE SQLSTATE 'TN002';
        END IF;
    EXCEPTION
        WHEN SQLSTATE 'TN002' THEN
            NULL; -- catching it has undone the block
        WHEN query_canceled THEN
            IF plan.allowed_ms IS NULL THEN
                RAISE EXCEPTION '%: %', doing, SQLERRM;
            END IF;
            RAISE lock_not_available USING MESSAGE = format(
                '%s: not done in the %s ms for which renewals may be held up', doing, plan.allowed_ms);
        WHEN OTHERS THEN
            GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
            RAISE USING ERRCODE = SQLSTATE,
                MESSAGE = concat(doing, ': ', SQLERRM, ' (' || nullif(detail, '') || ')');
    END;
END $$
