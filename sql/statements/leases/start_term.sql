-- Starts a term for each request that is neither a renewal nor refused. A holder that it replaces
-- keeps its horizon, and the new one is stale until it has heartbeated itself.
WITH request AS MATERIALIZED (
    SELECT l.agent_id, r.holder, next_generation(l.lease_gen) AS term,
           l.holder AS old_holder, l.horizon_ms AS old_horizon_ms, l.term AS old_term,
           l.lease_gen AS old_gen, l.ended AS old_ended, l.expires_at AS old_expires_at,
           a.holder IS DISTINCT FROM r.holder AS unheard, a.stale_noted
    FROM json_to_recordset(locked($1)) AS r (agent_id text, holder text, lease_gen bigint)
    JOIN agent_leases AS l USING (agent_id)
    JOIN agents AS a ON a.id = r.agent_id
    WHERE lease_refusal(l, r.holder, r.lease_gen) IS NULL
      AND (l.ended IS NOT NULL OR l.holder <> r.holder OR l.expires_at <= statement_timestamp())
), kept_horizons AS (
    INSERT INTO former_holders (agent_id, holder, horizon_ms, fenced_at, confirmed_off)
    SELECT agent_id, old_holder, old_horizon_ms, old_expires_at, old_ended = 'confirmed_dead'
    FROM request WHERE old_holder <> holder
    ON CONFLICT (agent_id, holder) DO UPDATE
    SET horizon_ms = excluded.horizon_ms, fenced_at = excluded.fenced_at,
        confirmed_off = excluded.confirmed_off
), unheard AS (
    UPDATE agents AS a
    SET holder = r.holder, heartbeat_at = 'epoch', stale_noted = true,
        out_since = coalesce(a.out_since, statement_timestamp())
    FROM request AS r
    WHERE a.id = r.agent_id AND r.unheard
), recorded AS (
    INSERT INTO events (kind, agent_id, lease_gen, cause)
    SELECT e.kind, r.agent_id, e.lease_gen, e.cause
    FROM request AS r, LATERAL (VALUES
        ('term_ended', r.old_gen, 'expired', r.old_ended IS NULL),
        ('holder_changed', NULL, 'horizon_passed', r.old_holder <> r.holder),
        ('host_stale', NULL, 'holder_changed', r.unheard AND NOT r.stale_noted),
        ('term_started', r.term, 'lease_request', true)
    ) AS e (kind, lease_gen, cause, happened)
    WHERE e.happened
)
UPDATE agent_leases AS l
SET holder = r.holder, term = r.term, lease_gen = r.term, ended = NULL,
    ttl = timing('lease_ttl'), expires_at = statement_timestamp() + timing('lease_ttl'),
    renewed_at = statement_timestamp(),
    horizon_ms = greatest(l.horizon_ms, (SELECT fleet_clock_ms() + timing_ms('lease_ttl')))
FROM request AS r
WHERE l.agent_id = r.agent_id
RETURNING l.agent_id, NULL, lease_document(l)
