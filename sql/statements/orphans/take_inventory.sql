-- Gives a verdict on each copy that a host has outside its work list. Copies with no verdict become
-- that host's orphans, and copies that it left behind in an earlier term and no longer has are
-- forgotten. Without a live lease nothing is recorded and every verdict is 'leave'. A host that
-- `describes` is asked to do so for each orphan, until it has.
WITH request AS MATERIALIZED (
    SELECT r.*, lease_objection(l, r.holder, r.lease_gen) AS objection
    FROM json_to_recordset(locked($1)) AS r (agent_id text, holder text, lease_gen bigint,
                                             sandboxes json, describes boolean)
    JOIN agent_leases AS l USING (agent_id)
), copy AS MATERIALIZED (
    SELECT r.agent_id, r.holder, r.objection, c.*,
           r.describes AND c.fencing_token IS NOT NULL AND o.is_described IS NOT TRUE AS undescribed,
           r.objection IS NULL AND coalesce(
               s.fencing_token > c.fencing_token
               OR (s.fencing_token = c.fencing_token
                   AND (s.status IN ('stopping', 'deleted') OR (s.status, s.cause) = ('lost', 'operator')
                        -- A drain gave this copy up, and it does not freeze by itself.
                        OR (s.status = 'lost' AND s.holder IS NULL AND s.replace_when IS NOT NULL))),
               false) AS superseded,
           r.objection IS NULL AND coalesce(o.stop_requested, false) AS stop_requested,
           coalesce(s.owner_agent_id = r.agent_id AND s.holder = r.holder
                    AND NOT has_ended(s.status)
                    AND coalesce(s.fencing_token = c.fencing_token, s.adopted), false) AS listed
    FROM request AS r
    CROSS JOIN ROWS FROM (json_to_recordset(r.sandboxes) AS (
        id text, fencing_token bigint, cpu numeric, memory_mb bigint, disk_mb bigint))
        WITH ORDINALITY AS c
    LEFT JOIN sandboxes AS s ON s.id = c.id
    LEFT JOIN LATERAL (
        SELECT stop_requested, is_described(o) FROM orphans AS o
        WHERE (o.agent_id, o.sandbox_id, o.holder) = (r.agent_id, c.id, r.holder)
          AND o.fencing_token IS NOT DISTINCT FROM c.fencing_token OFFSET 0) AS o ON true
), orphan AS MATERIALIZED (
    SELECT DISTINCT ON (agent_id, id) * FROM copy
    WHERE NOT superseded AND NOT listed AND objection IS NULL
    ORDER BY agent_id, id, fencing_token DESC NULLS LAST
), found AS (
    INSERT INTO orphans AS o (agent_id, sandbox_id, holder, fencing_token, cpu, memory_mb, disk_mb,
                              awaited_until)
    SELECT agent_id, id, holder, fencing_token, coalesce(cpu, 0), coalesce(memory_mb, 0),
           nullif(disk_mb, 0), CASE WHEN undescribed THEN statement_timestamp() + '30 seconds' END
    FROM orphan
    ON CONFLICT (agent_id, sandbox_id) DO UPDATE
    SET holder = excluded.holder, fencing_token = excluded.fencing_token, cpu = excluded.cpu,
        memory_mb = excluded.memory_mb, disk_mb = excluded.disk_mb, stop_requested = false,
        first_seen_at = DEFAULT, awaited_until = excluded.awaited_until
    WHERE (o.holder, o.fencing_token) IS DISTINCT FROM (excluded.holder, excluded.fencing_token)
    RETURNING o.agent_id, o.sandbox_id, o.fencing_token
), recorded AS (
    INSERT INTO events (kind, agent_id, sandbox_id, cause, detail)
    SELECT 'orphan_found', agent_id, sandbox_id, 'inventory',
           jsonb_strip_nulls(jsonb_build_object('fencing_token', fencing_token))
    FROM found
), gone AS (
    DELETE FROM orphans AS o USING request AS r
    WHERE o.agent_id = r.agent_id AND r.objection IS NULL
      AND (o.agent_id, o.sandbox_id) NOT IN (SELECT agent_id, id FROM orphan)
), confirmed AS (
    DELETE FROM left_copies AS c USING request AS r
    WHERE c.agent_id = r.agent_id AND r.objection IS NULL AND c.left_at_gen < r.lease_gen
      AND (c.agent_id, c.sandbox_id, c.fencing_token)
          NOT IN (SELECT agent_id, id, coalesce(fencing_token, -1) FROM copy)
)
SELECT r.agent_id, r.objection, json_strip_nulls(json_build_object(
    'applied', r.objection IS NULL, 'reason', r.objection,
    'verdicts', (SELECT coalesce(json_agg(json_build_object(
                     'id', id, 'fencing_token', fencing_token,
                     'verdict', CASE WHEN superseded OR stop_requested THEN 'stop' ELSE 'leave' END,
                     'describe', CASE WHEN undescribed AND objection IS NULL
                                           AND NOT (superseded OR stop_requested OR listed) THEN true END)
                     ORDER BY ordinality), '[]')
                 FROM copy WHERE copy.agent_id = r.agent_id)))
FROM request AS r
