-- How many copies keep a host from leaving, and what the first 20 wait for. No row means that there is
-- no such host.
SELECT a.id, NULL, json_build_object(
    'copies', (SELECT count(*) FROM copies_on(a.id)),
    'waits', (SELECT coalesce(json_agg(c), '[]')
              FROM (SELECT * FROM copies_on(a.id) ORDER BY sandbox_id LIMIT 20) AS c))
FROM json_to_recordset($1) AS r (agent_id text)
JOIN agents AS a ON a.id = r.agent_id
