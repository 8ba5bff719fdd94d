-- Revokes a token; doing so again changes nothing. No row means that there is no such token.
WITH revoked AS (
    UPDATE tokens SET revoked_at = statement_timestamp()
    WHERE name = $1 -> 0 ->> 'name' AND revoked_at IS NULL
    RETURNING name, role, agent_id
), recorded AS (
    INSERT INTO events (kind, agent_id, cause, actor, detail)
    SELECT 'token_revoked', agent_id, 'operator', coalesce($1 -> 0 ->> 'actor', session_user),
           jsonb_build_object('name', name, 'role', role)
    FROM revoked
)
SELECT '', NULL, NULL FROM tokens WHERE name = $1 -> 0 ->> 'name'
