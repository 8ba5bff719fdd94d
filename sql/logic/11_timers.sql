-- The timers in force. Statements take them from here and not from their controller, so one that has
-- not yet heard of a change, or is of Tenure 0.1.0, grants and judges as the others do.
--
-- A host learns of a change only from its next reply, and until then keeps its old pace. So hosts are
-- told the present timers, but are judged by the most patient of those and the former ones that still
-- hold. 23_timer_changes.sql says for how long that is.

-- As in core/timing.c.
CREATE OR REPLACE FUNCTION tick_ms_of(renew_interval_ms bigint) RETURNS bigint IMMUTABLE
RETURN greatest(50, renew_interval_ms / 20);

-- Keeps the timers for the rest of the transaction, and gives the one that is named.
CREATE OR REPLACE FUNCTION load_timers(name text) RETURNS text STABLE LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('tenure.fleet_renew_interval', t.renew_interval_ms::text, true),
            set_config('tenure.fleet_lease_ttl', t.lease_ttl_ms::text, true),
            set_config('tenure.fleet_reclaim_grace', t.reclaim_grace_ms::text, true),
            set_config('tenure.fleet_tick', tick_ms_of(t.renew_interval_ms)::text, true),
            set_config('tenure.fleet_stale_after',
                       greatest(t.stale_after_ms, held.stale_after_ms)::text, true),
            set_config('tenure.fleet_longest_interval',
                       greatest(t.renew_interval_ms, held.renew_interval_ms)::text, true),
            set_config('tenure.fleet_longest_ttl',
                       greatest(t.lease_ttl_ms, held.lease_ttl_ms)::text, true)
    FROM timers AS t, (
        SELECT max(renew_interval_ms) AS renew_interval_ms, max(lease_ttl_ms) AS lease_ttl_ms,
               max(stale_after_ms) AS stale_after_ms
        FROM former_timers WHERE until_ms >= (SELECT clock_ms FROM fleet WHERE only_row)) AS held
    WHERE t.only_row;
    RETURN current_setting('tenure.fleet_' || name);
END $$;

-- The claim timeout is each controller's own, and comes from begin.sql.
CREATE OR REPLACE FUNCTION timing_ms(name text) RETURNS bigint STABLE
RETURN CASE name WHEN 'claim_timeout' THEN current_setting('tenure.claim_timeout_ms')
            ELSE coalesce(nullif(current_setting('tenure.fleet_' || name, true), ''), load_timers(name))
       END::bigint;

CREATE OR REPLACE FUNCTION timing(name text) RETURNS interval STABLE
RETURN timing_ms(name) * interval '1 millisecond';

-- For a new sandbox that asks for none.
CREATE OR REPLACE FUNCTION default_grace_seconds() RETURNS numeric STABLE
RETURN trim_scale(timing_ms('reclaim_grace') * 0.001);

-- How long a renewal keeps the lease. A shorter TTL does not cut short what was granted before,
-- since the reply that would tell the host may be lost.
CREATE OR REPLACE FUNCTION renewed_ttl(l agent_leases, lease_ttl interval)
RETURNS interval STABLE LANGUAGE sql AS $$
    SELECT greatest(lease_ttl, least(l.ttl, l.expires_at - statement_timestamp()))
$$;
