-- Takes a named hold, or rewrites it. The lease lock is held, so no placement follows the answer.
WITH hold AS (
    INSERT INTO drain_holds AS h (agent_id, name, reason, move, deadline, deadline_clock_ms, actor,
                                  by_host)
    SELECT r.agent_id, r.hold, r.reason, r.move IS TRUE,
           statement_timestamp() + r.deadline_seconds * interval '1 second',
           fleet_clock_ms() + r.deadline_seconds * 1000, r.actor, r.by_host IS TRUE
    FROM json_to_recordset(locked($1)) AS r (agent_id text, hold text, reason text, move boolean,
                                             deadline_seconds numeric, actor text, by_host boolean)
    WHERE NOT has_too_many_holds(r.agent_id, r.hold, r.by_host)
    ON CONFLICT (agent_id, name) DO UPDATE
    SET reason = excluded.reason, move = excluded.move, deadline = excluded.deadline,
        deadline_clock_ms = excluded.deadline_clock_ms, actor = excluded.actor,
        by_host = excluded.by_host
    WHERE h.by_host OR NOT excluded.by_host
    RETURNING *
), recorded AS (
    INSERT INTO events (kind, agent_id, cause, actor, detail)
    SELECT 'drain', agent_id, CASE WHEN by_host THEN 'host' ELSE 'operator' END, actor,
           jsonb_strip_nulls(jsonb_build_object(
        'hold', name, 'reason', reason, 'move', nullif(move, false), 'deadline', deadline))
    FROM hold
)
UPDATE agents AS a SET draining = true FROM hold AS h WHERE a.id = h.agent_id
