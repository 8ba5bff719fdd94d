-- Registers hosts at first contact: stale, and with no lease. Answers nothing. A host's own
-- requests have no actor; a join or an operator's drain has one.
WITH leases AS (
    INSERT INTO agent_leases (agent_id)
    SELECT DISTINCT r.agent_id
    FROM json_to_recordset($1) AS r (agent_id text, register boolean, actor text)
    WHERE r.register IS NOT FALSE
      AND CASE WHEN EXISTS (SELECT FROM agent_leases AS l WHERE l.agent_id = r.agent_id OFFSET 0)
               THEN false ELSE r.actor IS NOT NULL OR NOT has_just_lost_its_tokens(r.agent_id) END
    ORDER BY r.agent_id
    ON CONFLICT DO NOTHING
    RETURNING agent_id
), hosts AS (
    INSERT INTO agents (id) SELECT agent_id FROM leases RETURNING id
)
INSERT INTO events (kind, agent_id, cause) SELECT 'host_registered', id, 'first_contact' FROM hosts
