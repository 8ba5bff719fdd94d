-- Stores a new token's hash. No row means that the name is taken.
WITH request AS MATERIALIZED (
    SELECT r.*, CASE WHEN r.ttl_seconds IS NOT NULL THEN require_logic_version(20, 'a token that expires')
                     WHEN r.ephemeral THEN require_logic_version(20, 'an ephemeral join token') END
    FROM json_to_recordset($1) AS r (name text, hash text, role text, agent_id text, project text,
                                     ttl_seconds numeric, ephemeral boolean)
), created AS (
    INSERT INTO tokens AS t (name, hash, role, agent_id, project, expires_at, ephemeral)
    SELECT name, hash, role, agent_id, project,
           statement_timestamp() + ttl_seconds * interval '1 second', nullif(ephemeral, false)
    FROM request
    ON CONFLICT (name) DO NOTHING
    RETURNING t.agent_id, token_document(t) AS document
), recorded AS (
    INSERT INTO events (kind, agent_id, cause, actor, detail)
    SELECT 'token_created', agent_id, 'operator', coalesce($1 -> 0 ->> 'actor', session_user),
           document::jsonb - 'created_at'
    FROM created
)
SELECT '', NULL, document FROM created
