-- Stores a new token's hash. No row means that the name is taken.
WITH created AS (
    INSERT INTO tokens AS t (name, hash, role, agent_id, project)
    SELECT * FROM json_to_recordset($1) AS r (name text, hash text, role text, agent_id text,
                                              project text)
    ON CONFLICT (name) DO NOTHING
    RETURNING t.agent_id, token_document(t) AS document
), recorded AS (
    INSERT INTO events (kind, agent_id, cause, actor, detail)
    SELECT 'token_created', agent_id, 'operator', coalesce($1 -> 0 ->> 'actor', session_user),
           document::jsonb - 'created_at'
    FROM created
)
SELECT '', NULL, document FROM created
