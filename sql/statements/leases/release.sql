-- Ends the term that the named generation lies in, and no other. The horizon stays. No row means
-- that the term is not the current one, or was released already.
WITH released AS (
    UPDATE agent_leases AS l
    SET ended = coalesce(nullif(l.ended, 'expired'), 'released'),
        released_gen = l.lease_gen,
        expires_at = least(l.expires_at, statement_timestamp())
    FROM json_to_recordset(locked($1)) AS r (agent_id text, holder text, lease_gen bigint)
    JOIN agent_leases AS old USING (agent_id)
    WHERE l.agent_id = r.agent_id
      AND l.holder = r.holder
      AND r.lease_gen BETWEEN l.term AND l.lease_gen
      AND l.released_gen < l.term
    RETURNING l.agent_id, l.lease_gen, old.ended IS NULL AS was_open
), planned AS (
    UPDATE agents AS a SET out_since = 'epoch' FROM released AS r WHERE a.id = r.agent_id
), recorded AS (
    INSERT INTO events (kind, agent_id, lease_gen, cause)
    SELECT 'term_ended', agent_id, lease_gen, 'released' FROM released WHERE was_open
)
SELECT agent_id, NULL, '{"applied":true}' FROM released
