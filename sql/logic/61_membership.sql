-- How hosts come and go: who may join under an id, when a host may leave, and when it is forgotten
-- unasked. Forgetting a host removes its horizon, so it must never own an unfinished sandbox then.

-- Whether nothing has been heard of a host for a TTL. That is counted on the fleet clock, so neither an
-- outage of ours nor a jump of the wall clock makes a host gone. Joining counts as a heartbeat.
CREATE OR REPLACE FUNCTION is_gone(a agents, l agent_leases) RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT NOT is_fresh(a) AND NOT is_live(l) AND has_passed(l.horizon_ms)
       AND has_passed(a.heartbeat_clock_ms + timing_ms('longest_ttl'))
$$;

-- Kept files count as something, since a host that came back would be told to delete them.
CREATE OR REPLACE FUNCTION is_due_to_be_forgotten(a agents, l agent_leases)
RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT a.ephemeral IS TRUE AND a.net_slots_reserved = 0 AND is_gone(a, l)
       AND NOT EXISTS (SELECT FROM kept_files AS k WHERE k.agent_id = a.id)
$$;

-- Why this holder may not have a token for the host; NULL if it may.
--
-- A whole fleet shares a join token, so one must not be able to put a working host out. A holder that
-- is not the host's own therefore waits until the host is gone. A host that is only cut off looks gone
-- too, so it is also refused while it would cost the old holder a sandbox that silence does not.
CREATE OR REPLACE FUNCTION join_refusal(a agents, l agent_leases, holder text)
RETURNS text STABLE LANGUAGE sql AS $$
    SELECT CASE
        WHEN l.barred THEN 'id_barred'
        WHEN count(*) FILTER (WHERE t.joined_holder IS NULL) > 0 THEN 'host_exists'
        -- The id has no token, and is unused or this holder's own.
        WHEN count(*) = 0
             AND coalesce(l.holder, a.holder, nullif($3, '')) IS NOT DISTINCT FROM nullif($3, '') THEN NULL
        -- This holder was given a token and has not used it, so the reply may have been lost.
        WHEN bool_and(t.joined_holder = $3 AND t.created_at >= greatest(l.renewed_at, a.heartbeat_at))
            THEN NULL
        WHEN NOT is_gone(a, l) THEN 'id_in_use'
        WHEN EXISTS (SELECT FROM sandboxes AS s
                     WHERE s.owner_agent_id = a.id AND NOT has_ended(s.status) AND s.holder <> $3
                       AND (s.on_host_loss = 'keep' OR needs_confirmation(s, l))) THEN 'id_has_work'
    END
    FROM tokens AS t WHERE t.agent_id = a.id AND is_valid(t)
$$;

-- What may still be running on a host, and so keeps it from leaving. A sandbox that a drain has
-- stopped does not, though the host owns it until there is room elsewhere.
CREATE OR REPLACE FUNCTION copies_on(host text)
RETURNS TABLE (sandbox_id text, waits_for text) STABLE LANGUAGE sql AS $$
    SELECT s.id, CASE WHEN s.status IN ('stopping', 'lost', 'creating') THEN 'host'
                      WHEN s.on_host_loss = 'keep' THEN 'end'
                      WHEN (SELECT brake_mode = 'hold' FROM fleet WHERE only_row) THEN 'brake'
                      WHEN awaited_member(s.project, s.group_name, s.id) IS NOT NULL THEN 'member'
                      ELSE 'room' END
    FROM sandboxes AS s
    WHERE s.owner_agent_id = host AND NOT has_ended(s.status) AND s.holder IS NOT NULL
    UNION ALL
    SELECT o.sandbox_id, 'operator' FROM orphans AS o WHERE o.agent_id = host
$$;

-- Why a host may not leave; NULL if it may. Leaving must not be a way to shed an operator's fence.
CREATE OR REPLACE FUNCTION leave_refusal(l agent_leases) RETURNS text STABLE LANGUAGE sql AS $$
    SELECT CASE WHEN l.barred THEN 'fenced_by_operator'
                WHEN EXISTS (SELECT FROM copies_on(l.agent_id)) THEN 'host_not_empty' END
$$;

-- Controllers accept a revoked token for a moment longer. A request with one must not register its
-- host again, as one that is not ephemeral and has no token.
CREATE OR REPLACE FUNCTION has_just_lost_its_tokens(host text) RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT (bool_and(NOT is_valid(t)) AND max(t.revoked_at) > statement_timestamp() - interval '1 minute')
           IS TRUE
    FROM tokens AS t WHERE t.agent_id = host
$$;

-- A new host starts above every forgotten one, so an id that is used again repeats no term and no
-- fencing token, whatever the clock has done. Triggers keep this for Tenure 0.1.0 as well.
CREATE OR REPLACE FUNCTION keep_generation() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    UPDATE fleet SET forgotten_gen = OLD.lease_gen
    WHERE only_row AND coalesce(forgotten_gen, 0) < OLD.lease_gen;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER keep_generation AFTER DELETE ON agent_leases
FOR EACH ROW EXECUTE FUNCTION keep_generation();

CREATE OR REPLACE FUNCTION inherit_generation() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    NEW.lease_gen := greatest(NEW.lease_gen, (SELECT forgotten_gen FROM fleet WHERE only_row));
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER inherit_generation BEFORE INSERT ON agent_leases
FOR EACH ROW EXECUTE FUNCTION inherit_generation();
