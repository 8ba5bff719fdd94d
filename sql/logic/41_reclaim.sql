-- When a sandbox may leave a host that has gone silent, and what it then becomes.

-- Whether a sandbox may be taken from its host. Every statement that acts on this asks again under
-- the lease lock. A host is 'reclaimed' once the rate limit has let it through, until its next term.
CREATE OR REPLACE FUNCTION is_reclaimable(s sandboxes, l agent_leases)
RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT NOT has_ended(s.status) AND is_overdue(s, l)
       AND (s.holder IS DISTINCT FROM l.holder OR l.ended IN ('reclaimed', 'confirmed_dead'))
       AND (l.confirmed_dead OR (SELECT brake_mode <> 'hold' FROM fleet WHERE only_row))
$$;

-- Whether only word of its copy is missing for a `confirmed` sandbox to be placed again.
CREATE OR REPLACE FUNCTION awaits_confirmation(s sandboxes, l agent_leases)
RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT needs_confirmation(s, l) AND is_overdue(s, l) AND (s.status <> 'stopping' OR s.moving)
$$;

-- Whether a host should be switched off now, the brake and the rate limit aside. One whose heartbeats
-- arrive is plainly alive and is spared, as when it has come back after an attempt that failed. An
-- outage of ours makes every host stale, so its silence must have lasted on the fleet clock too.
CREATE OR REPLACE FUNCTION is_due_for_power_fence(a agents, l agent_leases, p power_fences)
RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT has_target(p) AND p.attempt IS NULL AND has_passed(p.until_ms)
       AND l.ended = 'reclaimed' AND NOT is_fresh(a)
       AND has_passed(a.heartbeat_clock_ms + timing_ms('stale_after'))
       AND power_fence_obstacle(a, l) IS NULL
       AND EXISTS (SELECT FROM sandboxes AS s
                   WHERE s.owner_agent_id = a.id AND NOT has_ended(s.status)
                     AND s.holder = l.holder AND awaits_confirmation(s, l))
$$;

-- Why a sandbox may be placed again now; NULL if it may not.
CREATE OR REPLACE FUNCTION cause_to_move(s sandboxes, a agents, l agent_leases)
RETURNS text STABLE LANGUAGE sql AS $$
    SELECT CASE
        WHEN s.status = 'creating' THEN CASE
            WHEN l.confirmed_dead THEN 'confirmed_dead'
            WHEN (SELECT brake_mode = 'hold' FROM fleet WHERE only_row) THEN NULL
            WHEN s.holder IS NULL THEN 'host_fault'
            WHEN s.holder IS DISTINCT FROM l.holder THEN 'holder_changed'
            WHEN NOT is_live(l) THEN 'host_fenced'
            WHEN NOT is_fresh(a) THEN 'host_stale'
            WHEN lacks_features(a, needed_features(s)) THEN 'missing_feature'
            WHEN s.claim_by <= statement_timestamp() THEN 'claim_timeout' END
        WHEN s.on_host_loss = 'replace' AND s.status <> 'stopping' AND is_reclaimable(s, l)
             AND NOT needs_confirmation(s, l) THEN
            CASE WHEN s.holder IS NULL THEN 'drain' ELSE 'reclaimed' END
    END
$$;

-- When a sandbox stops waiting for room; NULL if it did not ask to wait.
CREATE OR REPLACE FUNCTION queued_until(s sandboxes) RETURNS timestamptz STABLE LANGUAGE sql AS $$
    SELECT s.created_at + s.queue_seconds * interval '1 second'
$$;

-- Whether a sandbox that is due to move, and fits nowhere, waits for room and does not fail.
CREATE OR REPLACE FUNCTION awaits_room(s sandboxes) RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT s.status <> 'creating' OR s.moving OR (queued_until(s) > statement_timestamp()) IS TRUE
$$;

-- The status that reclaim gives a sandbox which is not placed again.
CREATE OR REPLACE FUNCTION status_after_reclaim(s sandboxes, l agent_leases)
RETURNS text STABLE LANGUAGE sql AS $$
    SELECT CASE
        WHEN s.status = 'stopping' AND s.moving AND needs_confirmation(s, l) THEN 'stopping'
        WHEN s.status = 'stopping' THEN CASE WHEN s.moving THEN 'lost' ELSE 'deleted' END
        WHEN s.status = 'creating' THEN CASE WHEN awaits_room(s) THEN 'creating' ELSE 'failed' END
        WHEN s.on_host_loss = 'keep' AND (l.confirmed_dead OR s.holder IS DISTINCT FROM l.holder)
            THEN 'failed'
        ELSE 'lost'
    END
$$;
