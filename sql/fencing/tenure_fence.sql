-- Install this in your application's database, not in Tenure's. It needs no superuser and no
-- extension, and may be run again. docs/fencing.md shows how to use it.

CREATE TABLE IF NOT EXISTS tenure_fences (
    resource text PRIMARY KEY,
    token bigint NOT NULL
);

-- Call this first in each transaction. It raises SQLSTATE TF001 if a higher token has been used
-- on the resource. Otherwise the transaction commits before that of any higher token, or never.
CREATE OR REPLACE FUNCTION tenure_fence(resource text, token bigint) RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
-- An older copy can freeze just after we looked for it, so no wait below may be the last look.
SET lock_timeout = '100ms'
AS $$
#variable_conflict use_variable
DECLARE
    lock_key CONSTANT bigint := hashtextextended('tenure_fence ' || resource, 0);
    newest bigint;
BEGIN
    IF resource IS NULL OR token IS NULL OR token < 0 THEN
        RAISE invalid_parameter_value
            USING MESSAGE = 'tenure_fence needs a resource name and TENURE_FENCING_TOKEN';
    END IF;

    -- Other sessions cannot see our rows until we commit, but they can see these two, which
    -- last as long as the transaction: the name gives the token, and the lock the resource.
    PERFORM set_config('application_name', 'tenure_fence ' || token, true);
    PERFORM pg_advisory_xact_lock_shared(lock_key);

    LOOP
        SELECT fence.token INTO newest FROM tenure_fences fence WHERE fence.resource = resource;
        IF newest > token THEN
            RAISE SQLSTATE 'TF001' USING
                MESSAGE = format('fencing token %s for %L is older than %s', token, resource,
                                 newest),
                HINT = 'A newer copy has taken over. Stop writing, and exit.';
        END IF;

        BEGIN
            IF newest = token THEN
                -- Shared, so that the transactions of one copy do not wait for each other.
                PERFORM FROM tenure_fences fence
                WHERE fence.resource = resource AND fence.token = token
                FOR SHARE;
            ELSE
                -- A frozen copy never lets go of its locks, so its transactions are ended.
                PERFORM pg_stat_clear_snapshot();
                PERFORM pg_terminate_backend(held.pid)
                FROM pg_locks held
                JOIN pg_stat_activity session ON session.pid = held.pid
                WHERE held.locktype = 'advisory' AND held.objsubid = 1
                  AND (held.classid::bigint << 32 | held.objid::bigint) = lock_key
                  AND session.datname = current_database()
                  AND substring(session.application_name FROM '^tenure_fence (\d+)$')::numeric
                      < token;

                INSERT INTO tenure_fences AS fence VALUES (resource, token)
                ON CONFLICT ON CONSTRAINT tenure_fences_pkey
                DO UPDATE SET token = excluded.token WHERE fence.token < excluded.token;
            END IF;
            EXIT WHEN FOUND;
        EXCEPTION WHEN lock_not_available THEN
            CONTINUE;
        END;
    END LOOP;
END
$$;
