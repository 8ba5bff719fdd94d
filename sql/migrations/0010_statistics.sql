-- The busiest tables change enough to be analysed at every autovacuum. Their rows are found by key,
-- so a tenth of the usual sample serves the planner as well.
DO $$
DECLARE
    busy record;
BEGIN
    FOR busy IN
        SELECT attrelid::regclass AS relation, attname FROM pg_attribute
        WHERE attrelid = ANY ('{agents,agent_leases,sandboxes,events}'::regclass[])
          AND attnum > 0 AND NOT attisdropped
    LOOP
        EXECUTE format('ALTER TABLE %s ALTER %I SET STATISTICS 10', busy.relation, busy.attname);
    END LOOP;
END $$;
