-- Says how to switch a host off or, with no fields, that it is never to be. An attempt under way is
-- about the old target, so its "off" will count for nothing. Tenure 0.1.0 would lift the bar during an
-- attempt, so a target bars that release. Answers nothing.
WITH request AS MATERIALIZED (
    SELECT r.*, CASE WHEN coalesce(r.ip, r.plug) IS NOT NULL
                     THEN require_logic_version(8, 'a fence target') END
    FROM json_to_recordset(locked($1)) AS r (agent_id text, ip text, ipport integer, plug text,
                                             actor text)
), changed AS (
    INSERT INTO power_fences AS p (agent_id, ip, ipport, plug)
    SELECT agent_id, ip, ipport, plug FROM request
    ON CONFLICT (agent_id) DO UPDATE
    SET ip = excluded.ip, ipport = excluded.ipport, plug = excluded.plug, holder = NULL
    WHERE (p.ip, p.ipport, p.plug) IS DISTINCT FROM (excluded.ip, excluded.ipport, excluded.plug)
    RETURNING p.agent_id
)
INSERT INTO events (kind, agent_id, cause, actor, detail)
SELECT 'fence_target', agent_id, 'operator', actor,
       jsonb_strip_nulls(jsonb_build_object('ip', ip, 'ipport', ipport, 'plug', plug))
FROM request JOIN changed USING (agent_id)
