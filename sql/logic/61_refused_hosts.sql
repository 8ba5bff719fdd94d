-- Hosts that get 401. The id in such a request is only a claim, so it is kept apart from the real hosts,
-- in a table of bounded size, and no lease is locked for it.

CREATE OR REPLACE FUNCTION is_recent_refusal(seen_at timestamptz) RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT seen_at > statement_timestamp() - greatest(lease_ttl, '1 minute') FROM fleet WHERE only_row
$$;

-- A host that holds its lease is plainly not shut out, whatever is sent in its name.
CREATE OR REPLACE FUNCTION hosts_being_refused() RETURNS SETOF refused_hosts STABLE LANGUAGE sql AS $$
    SELECT r.* FROM refused_hosts AS r
    WHERE is_recent_refusal(r.last_seen_at)
      AND (SELECT is_live(l) OR l.renewed_at > r.last_seen_at
           FROM agent_leases AS l WHERE l.agent_id = r.agent_id) IS NOT TRUE
$$;

-- `claims` has a reason for each id. An id keeps its row for as long as it goes on being refused, so a
-- flood pushes none out. This never waits for another controller: a real host soon asks again.
CREATE OR REPLACE FUNCTION note_refused_hosts(claims json, most integer)
RETURNS void VOLATILE LANGUAGE plpgsql AS $$
BEGIN
    IF NOT pg_try_advisory_xact_lock(7431, 0) THEN
        RETURN;
    END IF;
    DELETE FROM refused_hosts WHERE agent_id NOT IN (SELECT agent_id FROM hosts_being_refused());
    UPDATE refused_hosts SET reason = c.value, last_seen_at = statement_timestamp()
    FROM json_each_text(claims) AS c WHERE agent_id = c.key;
    INSERT INTO refused_hosts (agent_id, reason)
    SELECT c.key, c.value FROM json_each_text(claims) AS c
    WHERE c.key NOT IN (SELECT agent_id FROM refused_hosts)
      AND (SELECT is_live(l) FROM agent_leases AS l WHERE l.agent_id = c.key COLLATE "C") IS NOT TRUE
    LIMIT greatest(0, most - (SELECT count(*) FROM refused_hosts));
END $$;
