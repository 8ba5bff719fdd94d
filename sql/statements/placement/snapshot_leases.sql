-- The rows of agent_leases that the last read could not see. A lease with no TTL on record was granted
-- by Tenure 0.1.0, and so before any change of the timers.
SELECT agent_id, epoch_ms(expires_at), epoch_ms(renewed_at), ended IS NULL,
       ended IS NULL OR ended = 'expired', (ended = 'released' AND NOT barred) IS TRUE,
       coalesce((date_part('epoch', ttl) * 1000)::bigint,
                (SELECT lease_ttl_ms FROM former_timers ORDER BY until_ms LIMIT 1), 0)
FROM agent_leases
WHERE NOT pg_visible_in_snapshot(changed_xid, (SELECT current_setting('tenure.since')::pg_snapshot))
