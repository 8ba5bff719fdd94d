-- Ends the named attempt. With no `failure` the host was seen to be off, which confirms it dead if the
-- attempt's holder, target and bar still stand. Otherwise nothing is confirmed, and the host stays
-- barred, since an order to switch off may yet take effect. No row means that the attempt has ended.
WITH ended AS (
    UPDATE power_fences AS p
    SET attempt = NULL, holder = NULL, until_ms = fleet_clock_ms() + r.pause_ms,
        failure = coalesce(r.failure, CASE WHEN (p.holder = l.holder AND l.barred) IS NOT TRUE
                                           THEN 'the host or its target changed meanwhile' END)
    FROM json_to_recordset(locked($1)) AS r (agent_id text, attempt bigint, failure text,
                                             pause_ms bigint)
    JOIN agent_leases AS l USING (agent_id)
    WHERE p.agent_id = r.agent_id AND p.attempt = r.attempt
    RETURNING p.agent_id, r.attempt, p.failure
), confirmed AS (
    UPDATE agent_leases AS l SET confirmed_dead = true, ended = 'confirmed_dead'
    FROM ended AS e WHERE l.agent_id = e.agent_id AND e.failure IS NULL
), planned AS (
    UPDATE agents AS a SET out_since = 'epoch' FROM ended AS e WHERE a.id = e.agent_id
), recorded AS (
    INSERT INTO events (kind, agent_id, lease_gen, cause, detail)
    SELECT 'confirm_dead', agent_id, attempt, 'power_fence', NULL FROM ended WHERE failure IS NULL
    UNION ALL
    SELECT 'power_fence', agent_id, attempt, 'failed', jsonb_build_object('reason', failure)
    FROM ended WHERE failure IS NOT NULL
)
SELECT agent_id, NULL, json_strip_nulls(json_build_object('failure', failure)) FROM ended
