-- Appends a piece of a command's output, or its result, if it comes from the claim's owner and
-- generation. It takes no lease lock. A repeat applies and changes nothing. No row means that nobody
-- is waiting, or that the output is past all bounds.
WITH accepted AS (
    UPDATE commands AS c
    SET heard_at = statement_timestamp(), changed_xid = pg_current_xact_id(),
        last_seq = greatest(c.last_seq, r.seq),
        output_bytes = c.output_bytes + CASE WHEN r.seq > c.last_seq THEN length(r.data) ELSE 0 END,
        result = coalesce(c.result, r.result::text)
    FROM json_to_recordset($1) AS r (command_id text, agent_id text, holder text, lease_gen bigint,
                                     seq bigint, stream text, data text, result json)
    WHERE c.id = r.command_id
      AND c.agent_id = r.agent_id AND c.holder = r.holder
      AND c.claim_gen = r.lease_gen
      AND (r.result IS NOT NULL OR c.output_bytes < 48 * 1024 * 1024)
    RETURNING c.id, r.seq, r.stream, r.data
), appended AS (
    INSERT INTO command_output SELECT * FROM accepted WHERE data <> '' ON CONFLICT DO NOTHING
)
SELECT id, NULL, '{"applied":true}' FROM accepted
