-- The versions of the logic and of the controllers at work, so that two releases can share a database.

CREATE TABLE schema_logic (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    version integer NOT NULL DEFAULT 0,
    least_version integer NOT NULL DEFAULT 0,
    required_by text
);
INSERT INTO schema_logic DEFAULT VALUES;

COMMENT ON TABLE schema_logic IS 'One row: the version of the functions, triggers and views.';
COMMENT ON COLUMN schema_logic.only_row IS 'Keeps the table to one row.';
COMMENT ON COLUMN schema_logic.version IS 'The version installed. It never goes down.';
COMMENT ON COLUMN schema_logic.least_version IS 'A controller with older logic than this is turned away.';
COMMENT ON COLUMN schema_logic.required_by IS 'The feature whose use last raised least_version.';

CREATE TABLE controllers (
    name text COLLATE "C" PRIMARY KEY,
    version text NOT NULL,
    logic_version integer NOT NULL,
    seen_at timestamptz NOT NULL DEFAULT statement_timestamp()
) WITH (fillfactor = 10);

COMMENT ON TABLE controllers IS 'Each run of a controller that was at work in the last day.';
COMMENT ON COLUMN controllers.name IS 'Its machine, its pid and a random part. That of Tenure 0.1.0 is all random.';
COMMENT ON COLUMN controllers.version IS 'Of Tenure.';
COMMENT ON COLUMN controllers.logic_version IS 'The version of the logic that it was built with.';
COMMENT ON COLUMN controllers.seen_at IS 'Its last tick.';

-- Tenure 0.1.0 stored these functions parsed, and PostgreSQL 15.20 adds no column with a default to
-- a table whose row such a function takes. This empties them, for the sake of later migrations. The
-- logic gives them bodies again, as text, before the transaction commits.
DO $$
DECLARE
    parsed record;
BEGIN
    FOR parsed IN
        SELECT proname, pg_get_function_arguments(oid) AS arguments,
               pg_get_function_result(oid) AS result
        FROM pg_proc
        WHERE oid = ANY (ARRAY(SELECT to_regprocedure(signature) FROM unnest(ARRAY[
              'cause_to_move(sandboxes,agents,agent_leases)',
              'host_document(agents,agent_leases)',
              'host_has_room(agents,numeric,numeric,bigint,jsonb)',
              'host_suits(agents,agent_leases,text,jsonb,text,boolean,text)',
              'is_copy_of(sandboxes,text,bigint)', 'is_fresh(agents)',
              'is_held_by_another(agent_leases,text)', 'is_live(agent_leases)',
              'is_overdue(sandboxes,agent_leases)', 'is_past_deadline(drain_holds)',
              'is_reclaimable(sandboxes,agent_leases)', 'lease_document(agent_leases)',
              'lease_objection(agent_leases,text,bigint)', 'lease_refusal(agent_leases,text,bigint)',
              'lifecycle_document(sandboxes)', 'sandbox_document(sandboxes)',
              'sandbox_document(sandboxes,boolean)', 'status_after_reclaim(sandboxes,agent_leases)',
              'takes_command(sandboxes,text)', 'token_document(tokens)']) AS signature))
    LOOP
        EXECUTE format('CREATE OR REPLACE FUNCTION %I(%s) RETURNS %s LANGUAGE sql AS %L',
                       parsed.proname, parsed.arguments, parsed.result,
                       'SELECT NULL::' || parsed.result);
    END LOOP;
END $$;

-- A client's delete ends a sandbox at once if a drain has left it with no copy.
INSERT INTO transitions VALUES ('lost', 'deleted', 'client');
