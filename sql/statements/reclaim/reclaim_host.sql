-- Lets one silent host through the rate limit, if the wait for one of its sandboxes is over and the
-- brake is off. That ends its term whatever the wall clock says. No row means not yet.
WITH host AS MATERIALIZED (
    SELECT l.agent_id, l.lease_gen, l.ended, r.spacing_ms
    FROM json_to_recordset(locked($1)) AS r (agent_id text, spacing_ms bigint)
    JOIN agent_leases AS l USING (agent_id)
    WHERE coalesce(l.ended, '') NOT IN ('reclaimed', 'confirmed_dead') AND NOT l.confirmed_dead
      AND EXISTS (SELECT FROM sandboxes AS s
                  WHERE s.owner_agent_id = l.agent_id AND s.holder = l.holder
                    AND NOT has_ended(s.status) AND is_overdue(s, l))
), turn AS (
    UPDATE fleet AS f
    SET next_reclaim_ms = greatest(f.next_reclaim_ms, f.clock_ms - timing_ms('tick')) + h.spacing_ms
    FROM host AS h
    WHERE f.only_row AND NOT f.brake_engaged AND f.next_reclaim_ms <= f.clock_ms
    RETURNING h.*
), recorded AS (
    INSERT INTO events (kind, agent_id, lease_gen, cause)
    SELECT e.kind, t.agent_id, t.lease_gen, e.cause
    FROM turn AS t, LATERAL (VALUES ('term_ended', 'reclaimed', t.ended IS NULL),
                                    ('host_reclaimed', 'grace_passed', true))
        AS e (kind, cause, happened)
    WHERE e.happened
)
UPDATE agent_leases AS l
SET ended = 'reclaimed', expires_at = least(l.expires_at, statement_timestamp())
FROM turn AS t
WHERE l.agent_id = t.agent_id
RETURNING l.agent_id, NULL, NULL
