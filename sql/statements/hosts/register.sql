-- Registers hosts at first contact: stale, and with no lease. Answers nothing.
WITH leases AS (
    INSERT INTO agent_leases (agent_id)
    SELECT DISTINCT r.agent_id
    FROM json_to_recordset($1) AS r (agent_id text, register boolean)
    WHERE r.register IS NOT FALSE
      AND NOT EXISTS (SELECT FROM agent_leases AS l WHERE l.agent_id = r.agent_id OFFSET 0)
    ORDER BY r.agent_id
    ON CONFLICT DO NOTHING
    RETURNING agent_id
), hosts AS (
    INSERT INTO agents (id) SELECT agent_id FROM leases RETURNING id
)
INSERT INTO events (kind, agent_id, cause) SELECT 'host_registered', id, 'first_contact' FROM hosts
