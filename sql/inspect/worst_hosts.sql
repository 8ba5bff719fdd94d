-- The hosts that have been quiet the longest. One that is fenced and not stale is alive, and barred
-- from acting.
SELECT id, region, verdict, stale, fenced, draining, heartbeat_age, lease_remaining, sandboxes
FROM host_standing
ORDER BY verdict = 'eligible', heartbeat_age DESC NULLS FIRST
LIMIT 50;
