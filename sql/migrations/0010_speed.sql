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

-- The same document. to_json looks up its argument's type at every call, so it is kept for text.
CREATE OR REPLACE FUNCTION sandbox_document(s sandboxes) RETURNS text STABLE
RETURN concat(
    '{"id":', to_json(s.id), ',"status":"', s.status, '"',
    json_member('owner_agent_id', s.owner_agent_id), ',"lease_gen":', s.lease_gen,
    ',"fencing_token":', s.fencing_token, json_member('project', s.project),
    json_member('template', s.template), ',"cpu":', s.cpu, ',"memory_mb":', s.memory_mb,
    ',"resources":', coalesce(s.resources::text, '{}'), json_member('region', s.region),
    ',"labels":', coalesce(s.labels::text, '{}'),
    ',"stream_memory":', (s.stream_memory IS TRUE)::text, json_member('command', s.command),
    ',"env":', coalesce(s.env::text, '{}'), json_member('ttl_seconds', s.ttl_seconds),
    ',"persistent":', s.persistent::text, json_member('on_host_loss', s.on_host_loss),
    ',"grace_seconds":', s.grace_seconds, ',"metadata":', coalesce(s.metadata::text, '{}'),
    json_member('adopted', nullif(s.adopted, false)), ',"moves":', s.moves,
    json_member('exit_code', s.exit_code), json_member('boot_ms', s.boot_ms),
    json_member('detail', s.detail), json_member('cause', s.cause),
    json_member('created_at', s.created_at), json_member('started_at', s.started_at),
    json_member('updated_at', s.updated_at),
    '}');
