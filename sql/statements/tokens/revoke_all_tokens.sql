-- Revokes every token but one admin's, which is the caller's unless another is named, and perhaps those
-- of hosts. The one that is spared is locked, so that two of these cannot revoke each other's. No row
-- means that it is no admin's token that works, and then nothing is revoked.
WITH spared AS MATERIALIZED (
    SELECT name FROM tokens AS t
    WHERE name = coalesce($1 -> 0 ->> 'except', $1 -> 0 ->> 'actor') AND role = 'admin' AND is_valid(t)
    FOR NO KEY UPDATE
), revoked AS (
    UPDATE tokens AS t SET revoked_at = statement_timestamp()
    FROM spared
    WHERE t.name <> spared.name AND t.revoked_at IS NULL
      AND (t.role = 'host' AND ($1 -> 0 ->> 'keep_hosts')::boolean) IS NOT TRUE
    RETURNING t.name, t.role, t.agent_id
), recorded AS (
    INSERT INTO events (kind, agent_id, cause, actor, detail)
    SELECT 'token_revoked', agent_id, 'operator', coalesce($1 -> 0 ->> 'actor', session_user),
           jsonb_build_object('name', name, 'role', role)
    FROM revoked
)
SELECT '', NULL, json_build_object('revoked', (SELECT count(*) FROM revoked), 'kept', name) FROM spared
