-- Gives one controller an attempt to switch a host off, if it is due, the brake is off and the rate
-- limit allows. The host is barred in the same commit, so its holder cannot change and it gets no work
-- while the fence agent runs. Answers with the attempt and the target. No row means not now.
WITH host AS MATERIALIZED (
    SELECT r.*, l.holder, next_generation(l.lease_gen) AS attempt
    FROM json_to_recordset(locked($1)) AS r (agent_id text, spacing_ms bigint, timeout_ms bigint)
    JOIN agent_leases AS l USING (agent_id)
    JOIN power_fences AS p USING (agent_id)
    JOIN agents AS a ON a.id = r.agent_id
    WHERE is_due_for_power_fence(a, l, p)
), turn AS (
    UPDATE fleet AS f
    SET next_reclaim_ms = greatest(f.next_reclaim_ms, f.clock_ms - timing_ms('tick')) + h.spacing_ms
    FROM host AS h
    WHERE f.only_row AND NOT f.brake_engaged AND f.next_reclaim_ms <= f.clock_ms
    RETURNING h.*, f.clock_ms
), barred AS (
    UPDATE agent_leases AS l
    SET barred = true, lease_gen = t.attempt,
        bar = CASE WHEN l.barred THEN l.bar ELSE bar_document('power_fence', NULL, NULL) END
    FROM turn AS t WHERE l.agent_id = t.agent_id
), recorded AS (
    INSERT INTO events (kind, agent_id, lease_gen, cause)
    SELECT 'power_fence', agent_id, attempt, 'began' FROM turn
)
UPDATE power_fences AS p
SET attempt = t.attempt, holder = t.holder, until_ms = t.clock_ms + t.timeout_ms
FROM turn AS t
WHERE p.agent_id = t.agent_id
RETURNING p.agent_id, NULL, json_strip_nulls(json_build_object(
    'attempt', p.attempt, 'target', json_build_object('ip', p.ip, 'ipport', p.ipport, 'plug', p.plug)))
