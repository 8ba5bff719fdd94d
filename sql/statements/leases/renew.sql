-- Extends a live lease for its holder, within the same term, with a new generation. No row means
-- that the request needs a new term or a refusal.
UPDATE agent_leases AS l
SET lease_gen = next_generation(l.lease_gen),
    ttl = renewed_ttl(l, (SELECT timing('lease_ttl'))),
    expires_at = statement_timestamp() + renewed_ttl(l, (SELECT timing('lease_ttl'))),
    renewed_at = statement_timestamp(),
    horizon_ms = greatest(l.horizon_ms, (SELECT fleet_clock_ms() + timing_ms('lease_ttl'))),
    changed_xid = pg_current_xact_id()
FROM json_to_recordset(locked($1)) AS r (agent_id text, holder text, lease_gen bigint)
WHERE l.agent_id = r.agent_id
  AND l.holder = r.holder
  AND is_live(l)
  AND lease_refusal(l, r.holder, r.lease_gen) IS NULL
RETURNING l.agent_id, NULL, lease_document(l)
