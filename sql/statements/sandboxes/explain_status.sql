-- Gives the first reason that holds against a status write. Heeded only where write_status.sql
-- gave no row.
SELECT r.id, judged.reason, json_strip_nulls(json_build_object(
    'applied', false, 'reason', judged.reason, 'status', s.status,
    'fencing_token', s.fencing_token))
FROM json_to_recordset(locked($1)) AS r (id text, agent_id text, holder text, lease_gen bigint,
                                         fencing_token bigint)
JOIN agent_leases AS l USING (agent_id)
LEFT JOIN sandboxes AS s ON s.id = r.id,
LATERAL (SELECT CASE
    WHEN s.id IS NULL THEN 'unknown_sandbox'
    WHEN s.owner_agent_id IS DISTINCT FROM r.agent_id OR NOT is_copy_of(s, r.holder, r.fencing_token)
        THEN 'not_owner'
    ELSE coalesce(lease_objection(l, r.holder, r.lease_gen),
                  CASE WHEN s.lease_gen > r.lease_gen THEN 'stale_generation'
                       WHEN is_unclaimable(s) THEN 'missing_feature' END,
                  'bad_transition')
END AS reason) AS judged
