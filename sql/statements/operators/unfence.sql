-- Lifts the bar. The host stays fenced until it acquires a lease again.
WITH lifted AS (
    UPDATE agent_leases AS l SET barred = false, confirmed_dead = false
    FROM json_to_recordset(locked($1)) AS r (agent_id text, reason text, actor text)
    WHERE l.agent_id = r.agent_id AND l.barred
    RETURNING r.*
)
INSERT INTO events (kind, agent_id, cause, actor, detail)
SELECT 'unfence', agent_id, 'operator', actor,
       jsonb_strip_nulls(jsonb_build_object('reason', reason))
FROM lifted
