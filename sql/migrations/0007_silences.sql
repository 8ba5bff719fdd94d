-- The fleet's real silences, from which `tenure advise` gives the odds of each TTL. A silence is a
-- gap of more than two intervals between two renewals by one holder, so the host was alive all along.
-- Gaps that begin with a release or an operator's fence were planned, and are left out.

CREATE TABLE silences (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    agent_id text COLLATE "C" NOT NULL,
    ended_at timestamptz NOT NULL DEFAULT statement_timestamp(),
    duration interval NOT NULL,
    clock_ms bigint NOT NULL
);

CREATE FUNCTION record_silence() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO silences (agent_id, duration, clock_ms)
    VALUES (NEW.agent_id, NEW.renewed_at - OLD.renewed_at, fleet_clock_ms());
    RETURN NULL;
END $$;

CREATE TRIGGER record_silence AFTER UPDATE OF horizon_ms ON agent_leases
FOR EACH ROW WHEN (
    NEW.renewed_at - OLD.renewed_at > interval '2 milliseconds'
        * nullif(current_setting('tenure.renew_interval_ms', true), '')::float8
    AND NEW.holder = OLD.holder AND OLD.released_gen < OLD.term
    AND coalesce(OLD.ended, 'expired') IN ('expired', 'reclaimed'))
EXECUTE FUNCTION record_silence();
