-- Frees the disk of kept files whose time is up, which their hosts have removed by their own clocks. A
-- host whose row is locked is left for the next round. Answers nothing.
WITH host AS MATERIALIZED (
    SELECT id FROM agents
    WHERE id = ANY (ARRAY(SELECT agent_id FROM kept_files WHERE kept_until <= statement_timestamp()))
    ORDER BY id FOR NO KEY UPDATE SKIP LOCKED
)
DELETE FROM kept_files AS k USING host AS h
WHERE k.agent_id = h.id AND k.kept_until <= statement_timestamp()
