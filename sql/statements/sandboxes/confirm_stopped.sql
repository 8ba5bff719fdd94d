-- An operator's word that the copy of a `stopping` sandbox is gone, where its host cannot say so. The
-- row changes as if the host had reported it. Answers 'not_stopping' for any other status, or if the
-- word is about another copy.
WITH request AS MATERIALIZED (
    SELECT r.*, s.owner_agent_id, s.lease_gen,
           s.status = 'stopping' AND (s.fencing_token = r.fencing_token) IS NOT FALSE AS applies
    FROM json_to_recordset(locked($1)) AS r (id text, actor text, reason text, redacted boolean,
                                             fencing_token bigint)
    JOIN sandboxes AS s USING (id)
), confirmed AS (
    UPDATE sandboxes AS s
    SET status = CASE WHEN s.moving THEN 'lost' ELSE 'deleted' END,
        holder = CASE WHEN NOT s.moving THEN s.holder END,
        cause = 'operator', actor = r.actor, detail = r.reason
    FROM request AS r
    WHERE s.id = r.id
      AND s.owner_agent_id = r.owner_agent_id
      AND s.lease_gen <= r.lease_gen
      AND r.applies
    RETURNING s.id, sandbox_document(s, r.redacted) AS document
)
SELECT id, NULL, document FROM confirmed
UNION ALL
SELECT id, 'not_stopping', NULL FROM request WHERE NOT applies
