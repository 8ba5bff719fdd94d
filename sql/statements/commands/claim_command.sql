-- A host's claim on a command, fenced like a status write. Only one attempt ever gets it, so it runs
-- at most once. A large payload gives no row: read_payload.sql sends it once the lease is unlocked.
WITH request AS MATERIALIZED (
    SELECT r.*, CASE
        WHEN s.id IS NULL THEN 'unknown_sandbox'
        WHEN (c.agent_id, c.holder) <> (r.agent_id, r.holder) OR s.owner_agent_id <> r.agent_id
             OR NOT is_copy_of(s, r.holder, c.fencing_token) THEN 'not_owner'
        ELSE coalesce(lease_objection(l, r.holder, r.lease_gen), CASE
            WHEN s.lease_gen > r.lease_gen THEN 'stale_generation'
            WHEN c.claim_gen IS NULL AND c.claim_by > statement_timestamp() THEN NULL
            WHEN c.attempt = r.attempt THEN NULL
            ELSE 'bad_transition' END)
    END AS reason
    FROM json_to_recordset(locked($1)) AS r (command_id text, agent_id text, holder text,
                                             lease_gen bigint, attempt text)
    JOIN agent_leases AS l USING (agent_id)
    LEFT JOIN commands AS c ON c.id = r.command_id
    LEFT JOIN sandboxes AS s ON s.id = c.sandbox_id
), claimed AS (
    UPDATE commands AS c
    SET claim_gen = r.lease_gen, attempt = r.attempt, heard_at = statement_timestamp()
    FROM request AS r
    WHERE c.id = r.command_id AND c.agent_id = r.agent_id AND r.reason IS NULL
    RETURNING c.id, c.payload
)
SELECT id, NULL, payload FROM claimed WHERE octet_length(payload) <= 65536
UNION ALL
SELECT command_id, reason, format('{"applied":false,"reason":"%s"}', reason)
FROM request WHERE reason IS NOT NULL
