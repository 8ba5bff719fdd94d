-- Lifts the bar. The host stays fenced until it acquires a lease again. Answers 'being_switched_off'
-- while a fence agent may be at work on it, and otherwise makes any late word of one count for nothing.
WITH request AS MATERIALIZED (
    SELECT r.*, is_under_way(p) AS is_refused
    FROM json_to_recordset(locked($1)) AS r (agent_id text, reason text, actor text)
    LEFT JOIN power_fences AS p USING (agent_id)
), lifted AS (
    UPDATE agent_leases AS l SET barred = false, confirmed_dead = false
    FROM request AS r
    WHERE l.agent_id = r.agent_id AND l.barred AND NOT r.is_refused
    RETURNING r.*
), closed AS (
    UPDATE power_fences AS p SET attempt = NULL, holder = NULL, failure = NULL
    FROM lifted AS r WHERE p.agent_id = r.agent_id
), recorded AS (
    INSERT INTO events (kind, agent_id, cause, actor, detail)
    SELECT 'unfence', agent_id, 'operator', actor,
           jsonb_strip_nulls(jsonb_build_object('reason', reason))
    FROM lifted
)
SELECT agent_id, 'being_switched_off', NULL FROM request WHERE is_refused
