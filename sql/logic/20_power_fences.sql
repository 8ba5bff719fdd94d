-- Power fencing: what forbids switching a host off, and how the API shows its target.

CREATE OR REPLACE FUNCTION has_target(p power_fences) RETURNS boolean IMMUTABLE LANGUAGE sql AS $$
    SELECT p.ip IS NOT NULL OR p.plug IS NOT NULL
$$;

-- Whether a fence agent may still be at work on the host. An agent is killed when its attempt's time
-- is up, even if its controller has died, and the fleet clock never outruns real time.
CREATE OR REPLACE FUNCTION is_under_way(p power_fences) RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT p.attempt IS NOT NULL AND NOT has_passed(p.until_ms)
$$;

-- Why a host must not be switched off, as of its last word; NULL if nothing forbids it. The first three
-- are work that nothing would start again. With the last, two machines may have had this id, and nothing
-- says which of them the target is; yet "off" would end the wait for the sandboxes of both.
CREATE OR REPLACE FUNCTION power_fence_obstacle(a agents, l agent_leases)
RETURNS text STABLE LANGUAGE sql AS $$
    SELECT CASE
        WHEN EXISTS (SELECT FROM sandboxes AS s
                     WHERE s.owner_agent_id = a.id AND NOT has_ended(s.status)
                       AND s.on_host_loss = 'keep') THEN 'keep_sandboxes'
        WHEN EXISTS (SELECT FROM orphans AS o WHERE o.agent_id = a.id) THEN 'orphans'
        WHEN a.has_unmanaged_work THEN 'unmanaged_work'
        WHEN EXISTS (SELECT FROM sandboxes AS s
                     WHERE s.owner_agent_id = a.id AND NOT has_ended(s.status)
                       AND s.holder <> l.holder
                       AND (needs_confirmation(s, l) OR NOT is_overdue(s, l))) THEN 'earlier_holder'
    END
$$;

CREATE OR REPLACE FUNCTION power_fence_document(a agents, l agent_leases)
RETURNS json STABLE LANGUAGE sql AS $$
    SELECT json_build_object('ip', p.ip, 'ipport', p.ipport, 'plug', p.plug,
                             'under_way', is_under_way(p), 'failure', p.failure,
                             'obstacle', power_fence_obstacle(a, l))
    FROM power_fences AS p
    WHERE p.agent_id = a.id AND (has_target(p) OR p.attempt IS NOT NULL OR p.failure IS NOT NULL)
$$;
