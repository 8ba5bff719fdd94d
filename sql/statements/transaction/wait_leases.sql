-- Waits, up to lock_timeout, for lease rows that a lock statement has skipped. Answers nothing.
SELECT NULL FROM agent_leases
WHERE agent_id = ANY (ARRAY(
    SELECT unnest(ARRAY[r.agent_id, (SELECT owner_agent_id FROM sandboxes AS s WHERE s.id = r.id)])
    FROM unnest($3, $4) AS r (agent_id, id)))
ORDER BY agent_id FOR NO KEY UPDATE
