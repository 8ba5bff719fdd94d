-- Closes the absence of a host that is fresh and leased again. One that was unplanned and shorter
-- than the detection window is a flap. Answers with a notice for each flap.
WITH back AS (
    UPDATE agents AS a SET out_since = NULL
    FROM json_to_recordset(locked($1)) AS r (agent_id text)
    JOIN agent_leases AS l USING (agent_id)
    JOIN agents AS old ON old.id = r.agent_id
    WHERE a.id = r.agent_id AND a.out_since IS NOT NULL AND is_fresh(a) AND is_live(l)
    RETURNING a.id, a.draining, statement_timestamp() - old.out_since AS absence
)
INSERT INTO events (kind, agent_id, cause, detail)
SELECT 'host_flap', id, 'returned',
       jsonb_build_object('seconds', round(extract(epoch FROM absence), 3))
FROM back
WHERE NOT draining AND absence <= timing('lease_ttl') + timing('tick')
RETURNING NULL, 'flap', NULL
