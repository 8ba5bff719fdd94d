-- Lifts one hold, if it stands. The host drains for as long as any other does.
WITH lifted AS (
    DELETE FROM drain_holds AS h
    USING json_to_recordset(locked($1)) AS r (agent_id text, hold text, reason text, actor text,
                                              by_host boolean)
    WHERE h.agent_id = r.agent_id AND h.name = r.hold AND (h.by_host OR r.by_host IS NOT TRUE)
    RETURNING r.*
), recorded AS (
    INSERT INTO events (kind, agent_id, cause, actor, detail)
    SELECT 'undrain', agent_id, CASE WHEN by_host THEN 'host' ELSE 'operator' END, actor,
           jsonb_strip_nulls(jsonb_build_object('hold', hold, 'reason', reason))
    FROM lifted
)
UPDATE agents AS a
SET draining = EXISTS (SELECT FROM drain_holds AS h WHERE h.agent_id = a.id AND h.name <> r.hold)
FROM lifted AS r
WHERE a.id = r.agent_id
