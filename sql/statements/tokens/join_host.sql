-- Gives a host that has never made contact a token of its own. The same holder may ask again, in
-- case the reply was lost, and that revokes the first token. No row means that the id is taken.
WITH request AS MATERIALIZED (
    SELECT r.*
    FROM json_to_recordset(locked($1)) AS r (agent_id text, holder text, name text, hash text,
                                             actor text)
    JOIN agent_leases AS l USING (agent_id)
    JOIN agents AS a ON a.id = r.agent_id
    WHERE l.holder IS NULL AND a.holder IS NULL AND NOT l.barred
      AND NOT EXISTS (SELECT FROM tokens AS t
                      WHERE t.agent_id = r.agent_id
                        AND (t.joined_holder = r.holder) IS NOT TRUE AND t.revoked_at IS NULL)
), replaced AS (
    UPDATE tokens AS t SET revoked_at = statement_timestamp()
    FROM request AS r WHERE t.agent_id = r.agent_id AND t.revoked_at IS NULL
), recorded AS (
    INSERT INTO events (kind, agent_id, cause, actor, detail)
    SELECT 'token_created', agent_id, 'join', actor, jsonb_build_object('name', name, 'role', 'host')
    FROM request
)
INSERT INTO tokens AS t (name, hash, role, agent_id, joined_holder)
SELECT name, hash, 'host', agent_id, nullif(holder, '') FROM request
RETURNING t.agent_id, NULL, token_document(t)
