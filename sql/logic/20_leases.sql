-- Whether a host may act: who may have its lease, and which writes a lease covers.

-- `ended` keeps a term over even if the clock steps back past its expiry.
CREATE OR REPLACE FUNCTION is_live(l agent_leases) RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT l.ended IS NULL AND l.expires_at > statement_timestamp()
$$;

CREATE OR REPLACE FUNCTION is_held_by_another(l agent_leases, holder text)
RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT l.holder IS NOT NULL AND l.holder <> holder AND NOT has_passed(l.horizon_ms)
$$;

-- Whether the wait for a sandbox's holder is over. A row with no holder has no copy to wait for.
CREATE OR REPLACE FUNCTION is_overdue(s sandboxes, l agent_leases)
RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT s.holder IS NULL OR l.confirmed_dead OR has_passed(
        CASE WHEN s.holder = l.holder THEN l.horizon_ms
             ELSE (SELECT f.horizon_ms FROM former_holders AS f
                   WHERE f.agent_id = l.agent_id AND f.holder = s.holder) END,
        s.grace_seconds * 1000)
$$;

-- Why a request for the lease is refused; NULL if it is not.
CREATE OR REPLACE FUNCTION lease_refusal(l agent_leases, holder text, named_gen bigint)
RETURNS text STABLE LANGUAGE sql AS $$
    SELECT CASE WHEN l.barred THEN 'fenced_by_operator'
                WHEN is_held_by_another(l, holder) THEN 'lease_held'
                WHEN named_gen <= l.released_gen THEN 'released' END
$$;

-- Why the lease does not cover a write by this holder with this generation; NULL if it does.
-- `token` is the generation. A parameter cannot be renamed while users' views may depend on it.
CREATE OR REPLACE FUNCTION lease_objection(l agent_leases, holder text, token bigint)
RETURNS text STABLE LANGUAGE sql AS $$
    SELECT CASE WHEN l.holder IS DISTINCT FROM holder OR NOT is_live(l) THEN 'lease_expired'
                WHEN token NOT BETWEEN l.term AND l.lease_gen THEN 'stale_generation' END
$$;

CREATE OR REPLACE FUNCTION lease_document(l agent_leases) RETURNS text STABLE LANGUAGE sql AS $$
    SELECT format('{"lease_gen":%s,"term":%s,"ttl_ms":%s,"interval_ms":%s,"expires_at":%s}',
                  l.lease_gen, l.term, timing_ms('lease_ttl'), timing_ms('renew_interval'),
                  to_json(l.expires_at))
$$;

CREATE OR REPLACE FUNCTION bar_document(cause text, actor text, reason text) RETURNS jsonb STABLE
RETURN jsonb_strip_nulls(jsonb_build_object('at', statement_timestamp(), 'cause', cause,
                                            'actor', actor, 'reason', reason));

-- A bar's story goes with it, whoever lifts it, so that a later bar is never given an earlier reason.
CREATE OR REPLACE FUNCTION forget_bar() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.bar := NULL;
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER forget_bar BEFORE UPDATE OF barred ON agent_leases
FOR EACH ROW WHEN (NOT NEW.barred) EXECUTE FUNCTION forget_bar();

-- A silence is a gap of more than two intervals between two renewals by one holder, so the host was
-- alive all along. Gaps that begin with a release or an operator's fence were planned, and are left
-- out. `tenure advise` gives the odds of each TTL from them.
CREATE OR REPLACE FUNCTION record_silence()
RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO silences (agent_id, duration, clock_ms)
    SELECT NEW.agent_id, NEW.renewed_at - OLD.renewed_at, fleet_clock_ms()
    WHERE NEW.renewed_at - OLD.renewed_at > 2 * timing('longest_interval');
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER record_silence AFTER UPDATE OF horizon_ms ON agent_leases
FOR EACH ROW WHEN (
    NEW.renewed_at - OLD.renewed_at > interval '2 milliseconds'
        * nullif(current_setting('tenure.renew_interval_ms', true), '')::float8
    AND NEW.holder = OLD.holder AND OLD.released_gen < OLD.term
    AND coalesce(OLD.ended, 'expired') IN ('expired', 'reclaimed'))
EXECUTE FUNCTION record_silence();
