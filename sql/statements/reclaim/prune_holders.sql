-- Forgets former holders that have no unfinished sandbox. It locks the host's lease, under which
-- alone such a holder could come back. Answers nothing.
DELETE FROM former_holders AS f
USING (SELECT l.agent_id, l.holder FROM agent_leases AS l
       WHERE l.agent_id = ANY (ARRAY(
           SELECT agent_id FROM former_holders AS f
           WHERE NOT EXISTS (SELECT FROM sandboxes AS s
                             WHERE s.owner_agent_id = f.agent_id AND s.holder = f.holder
                               AND NOT has_ended(s.status))
           LIMIT 100))
       ORDER BY l.agent_id FOR NO KEY UPDATE SKIP LOCKED) AS l
WHERE f.agent_id = l.agent_id
  AND NOT EXISTS (SELECT FROM sandboxes AS s
                  WHERE s.owner_agent_id = f.agent_id AND s.holder = f.holder
                    AND NOT has_ended(s.status))
