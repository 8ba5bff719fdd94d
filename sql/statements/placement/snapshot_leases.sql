-- The rows of agent_leases that the last read could not see.
SELECT agent_id, epoch_ms(expires_at), epoch_ms(renewed_at), ended IS NULL,
       ended IS NULL OR ended = 'expired', (ended = 'released' AND NOT barred) IS TRUE,
       coalesce((date_part('epoch', ttl) * 1000)::bigint, 0), barred, confirmed_dead
FROM agent_leases
WHERE NOT pg_visible_in_snapshot(changed_xid, (SELECT current_setting('tenure.since')::pg_snapshot))
