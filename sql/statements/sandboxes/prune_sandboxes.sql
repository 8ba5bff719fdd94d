-- Removes a small batch of ended sandboxes that are past retention and that no host may still have
-- a copy of. Answers if it was full.
WITH old AS MATERIALIZED (
    SELECT id, owner_agent_id, lease_gen FROM sandboxes AS s
    WHERE has_ended(status)
      AND updated_at < statement_timestamp()
                       - ($1 -> 0 ->> 'retention_ms')::bigint * interval '1 millisecond'
      AND NOT EXISTS (SELECT FROM left_copies AS c WHERE c.sandbox_id = s.id)
      AND NOT EXISTS (SELECT FROM kept_files AS k WHERE k.sandbox_id = s.id)
    ORDER BY updated_at LIMIT 1000
    FOR UPDATE SKIP LOCKED
), removed AS (
    DELETE FROM sandboxes AS s USING old
    WHERE s.id = old.id
      AND s.owner_agent_id IS NOT DISTINCT FROM old.owner_agent_id
      AND s.lease_gen <= old.lease_gen
)
SELECT '', NULL, NULL FROM old HAVING count(*) = 1000
