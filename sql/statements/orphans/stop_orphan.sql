-- Makes 'stop' the verdict on an orphan from its host's next inventory. No row means that it has gone.
WITH marked AS (
    UPDATE orphans AS o SET stop_requested = true
    FROM json_to_recordset(locked($1)) AS r (agent_id text, id text, actor text)
    WHERE o.agent_id = r.agent_id AND o.sandbox_id = r.id
    RETURNING r.*
), recorded AS (
    INSERT INTO events (kind, agent_id, sandbox_id, cause, actor)
    SELECT 'orphan_stop', agent_id, id, 'operator', actor FROM marked
)
SELECT id, NULL, NULL FROM marked
