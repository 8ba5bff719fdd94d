-- Answers the requests for a lease that must be refused. A rebooted host that is told 'lease_held'
-- can reach us, so for the brake it has renewed.
WITH refused AS MATERIALIZED (
    SELECT l.agent_id, lease_refusal(l, r.holder, r.lease_gen) AS refusal
    FROM json_to_recordset(locked($1)) AS r (agent_id text, holder text, lease_gen bigint)
    JOIN agent_leases AS l USING (agent_id)
), heard AS (
    UPDATE agent_leases AS l SET renewed_at = statement_timestamp()
    FROM refused AS r
    WHERE l.agent_id = r.agent_id AND r.refusal = 'lease_held'
)
SELECT agent_id, refusal, NULL FROM refused WHERE refusal IS NOT NULL
