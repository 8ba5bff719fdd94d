-- Gives a host a token of its own in place of any earlier one, or answers with join_refusal. The actor
-- is the join token, which says whether the host is ephemeral. If the id was another holder's, what was
-- said of that machine goes: its fence target, and the holds that it took. A host that joins is no
-- longer leaving.
WITH request AS MATERIALIZED (
    SELECT r.*, join_refusal(a, l, r.holder) AS refusal, l.holder <> r.holder AS is_reuse
    FROM json_to_recordset(locked($1)) AS r (agent_id text, holder text, name text, hash text,
                                             actor text)
    JOIN agent_leases AS l USING (agent_id)
    JOIN agents AS a ON a.id = r.agent_id
), host AS MATERIALIZED (
    SELECT * FROM request WHERE refusal IS NULL
), replaced AS (
    UPDATE tokens AS t SET revoked_at = statement_timestamp(), lapsed = t.joined_holder <> h.holder
    FROM host AS h WHERE t.agent_id = h.agent_id AND t.revoked_at IS NULL
), targets AS (
    DELETE FROM power_fences AS t USING host AS h WHERE t.agent_id = h.agent_id AND h.is_reuse
), holds AS (
    DELETE FROM drain_holds AS t USING host AS h
    WHERE t.agent_id = h.agent_id AND t.by_host AND (h.is_reuse OR t.name = 'leaving')
    RETURNING t.agent_id, t.name, h.actor
), admitted AS (
    UPDATE agents AS a
    SET ephemeral = (SELECT ephemeral FROM tokens WHERE name = h.actor),
        heartbeat_clock_ms = fleet_clock_ms(),
        draining = EXISTS (SELECT name FROM drain_holds WHERE agent_id = a.id
                           EXCEPT SELECT name FROM holds WHERE agent_id = a.id)
    FROM host AS h WHERE a.id = h.agent_id
), recorded AS (
    INSERT INTO events (kind, agent_id, cause, actor, detail)
    SELECT 'token_created', agent_id, 'join', actor, jsonb_build_object('name', name, 'role', 'host')
    FROM host
    UNION ALL
    SELECT 'undrain', agent_id, 'join', actor, jsonb_build_object('hold', name) FROM holds
), issued AS (
    INSERT INTO tokens AS t (name, hash, role, agent_id, joined_holder)
    SELECT name, hash, 'host', agent_id, nullif(holder, '') FROM host
    RETURNING t.agent_id, token_document(t) AS document
)
SELECT agent_id, r.refusal, i.document FROM request AS r LEFT JOIN issued AS i USING (agent_id)
