-- What each copy of a sandbox reserved, from its placement to its end.

-- Usage is kept for good, so long values are left out of it.
CREATE OR REPLACE FUNCTION usage_metadata(metadata jsonb) RETURNS jsonb IMMUTABLE STRICT
RETURN (SELECT jsonb_object_agg(key, value) FROM jsonb_each_text(metadata)
        WHERE octet_length(value) <= 256);

-- Since when a copy that is being taken from its host has been of no use. One that was never
-- claimed, or was given back, was of none from the start.
CREATE OR REPLACE FUNCTION lost_since(s sandboxes, cause text)
RETURNS timestamptz STABLE LANGUAGE sql AS $$
    SELECT CASE WHEN s.status = 'creating' OR cause = 'host_fault' THEN s.placed_at
                ELSE least(statement_timestamp(), coalesce(
                    (SELECT expires_at FROM agent_leases
                     WHERE agent_id = s.owner_agent_id AND holder = s.holder),
                    (SELECT fenced_at FROM former_holders
                     WHERE agent_id = s.owner_agent_id AND holder = s.holder))) END
$$;

-- A row that Tenure 0.1.0 marked lost has no lost_during.
CREATE OR REPLACE FUNCTION lost_times(lost_during tstzmultirange, status text, updated_at timestamptz)
RETURNS tstzmultirange IMMUTABLE
RETURN coalesce(lost_during, CASE status WHEN 'lost' THEN tstzmultirange(tstzrange(updated_at, NULL)) END);

CREATE OR REPLACE FUNCTION record_usage()
RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    had_copy boolean := OLD.owner_agent_id IS NOT NULL AND OLD.holder IS NOT NULL
                        AND NOT has_ended(OLD.status);
    has_copy boolean := NEW.holder IS NOT NULL AND NOT has_ended(NEW.status);
    is_same_copy boolean := had_copy AND has_copy AND NEW.fencing_token = OLD.fencing_token;
    -- An adopted copy took over when its host says that it started.
    changed_at timestamptz := CASE WHEN NEW.cause = 'adopted' AND NEW.placed_at > OLD.placed_at
                                   THEN NEW.placed_at ELSE statement_timestamp() END;
BEGIN
    NEW.lost_during := lost_times(OLD.lost_during, OLD.status, OLD.updated_at);
    IF had_copy AND NEW.cause NOT IN ('host', 'client', 'sql', 'operator', 'adopted',
                                      'drain_move', 'drain_deadline') THEN
        NEW.lost_during := coalesce(NEW.lost_during, '{}')
                           + tstzmultirange(tstzrange(lost_since(OLD, NEW.cause), NULL));
    ELSIF NEW.cause IN ('host', 'adopted') AND NEW.lost_during IS NOT NULL THEN
        NEW.lost_during := NEW.lost_during * tstzmultirange(tstzrange(NULL, statement_timestamp()));
    END IF;

    IF had_copy AND NOT is_same_copy THEN
        INSERT INTO ended_copies
        VALUES (OLD.id, OLD.fencing_token, OLD.project, OLD.owner_agent_id, OLD.cpu, OLD.memory_mb,
                OLD.disk_mb, OLD.resources, usage_metadata(OLD.metadata), OLD.placed_at,
                greatest(OLD.placed_at, changed_at), NEW.lost_during);
    END IF;
    IF has_copy AND NOT is_same_copy THEN
        NEW.placed_at := changed_at;
        NEW.lost_during := NULL;
    END IF;
    RETURN NEW;
END $$;

-- The condition leaves out the two everyday writes that change nothing here: a claim and a start.
CREATE OR REPLACE TRIGGER record_usage BEFORE UPDATE ON sandboxes
FOR EACH ROW WHEN (NEW.fencing_token <> OLD.fencing_token OR (NEW.status <> OLD.status
                   AND (OLD.status NOT IN ('creating', 'starting')
                        OR NEW.status NOT IN ('starting', 'running'))))
EXECUTE FUNCTION record_usage();

CREATE OR REPLACE FUNCTION seconds_lost(lost_during tstzmultirange, since timestamptz, until timestamptz)
RETURNS numeric IMMUTABLE STRICT
RETURN (SELECT sum(extract(epoch FROM upper(spell) - lower(spell)))
        FROM unnest(lost_during * tstzmultirange(tstzrange(since, until))) AS spell);

CREATE OR REPLACE VIEW sandbox_usage AS
SELECT c.*, c.cpu * (t.seconds - t.lost) AS cpu_seconds,
       c.memory_mb * (t.seconds - t.lost) AS memory_mb_seconds,
       c.cpu * t.lost AS lost_cpu_seconds, c.memory_mb * t.lost AS lost_memory_mb_seconds
FROM (SELECT sandbox_id, fencing_token, project, agent_id, cpu, memory_mb, disk_mb, resources,
             metadata, started_at, ended_at, lost_during
      FROM ended_copies
      UNION ALL
      SELECT id, fencing_token, project, owner_agent_id, cpu, memory_mb, disk_mb, resources,
             usage_metadata(metadata), placed_at, NULL, lost_times(lost_during, status, updated_at)
      FROM sandboxes
      WHERE owner_agent_id IS NOT NULL AND holder IS NOT NULL AND NOT has_ended(status)) AS c,
LATERAL (SELECT extract(epoch FROM until - c.started_at) AS seconds,
                coalesce(seconds_lost(c.lost_during, c.started_at, until), 0) AS lost
         FROM coalesce(c.ended_at, greatest(c.started_at, statement_timestamp())) AS until) AS t;
COMMENT ON VIEW sandbox_usage IS
    'Each copy of a sandbox and what it has reserved so far, with time on a lost host apart. For a period, see usage_between.';

-- The same, with each copy cut at the edges of a period.
CREATE OR REPLACE FUNCTION usage_between(since timestamptz, until timestamptz)
RETURNS TABLE (sandbox_id text, fencing_token bigint, project text, agent_id text, metadata jsonb,
               cpu_seconds numeric, memory_mb_seconds numeric, lost_cpu_seconds numeric,
               lost_memory_mb_seconds numeric) STABLE LANGUAGE sql AS $$
    SELECT c.sandbox_id, c.fencing_token, c.project, c.agent_id, c.metadata,
           c.cpu * (t.seconds - t.lost), c.memory_mb * (t.seconds - t.lost),
           c.cpu * t.lost, c.memory_mb * t.lost
    FROM @schema@.sandbox_usage AS c,
    LATERAL (SELECT greatest(c.started_at, since) AS first,
                    least(coalesce(c.ended_at, statement_timestamp()), until) AS last) AS cut,
    LATERAL (SELECT extract(epoch FROM cut.last - cut.first) AS seconds,
                    coalesce(@schema@.seconds_lost(c.lost_during, cut.first, cut.last), 0) AS lost) AS t
    WHERE (c.ended_at IS NULL OR c.ended_at > since) AND cut.first < cut.last
$$;

-- A spreadsheet runs a cell that starts like a formula, so such text gets an apostrophe in front.
CREATE OR REPLACE FUNCTION csv_cell(words text) RETURNS text IMMUTABLE
RETURN coalesce('"' || replace(regexp_replace(words, '^(?=[\t\r\n]|\s*[-=+@])', ''''), '"', '""') || '"', '');
