-- A holder's term, unfinished sandboxes and unclaimed commands, from one snapshot. The cursor covers
-- what the list asks of the host, and not lease_gen. 'unchanged' means that it equals `after`.
SELECT r.key, CASE WHEN digest.cursor = r.after THEN 'unchanged' END,
       format('{"term":%s,"cursor":"%s","sandboxes":[%s],"commands":[%s]}',
              coalesce(l.term::text, 'null'), digest.cursor, owned.documents, asked.documents)
FROM json_to_recordset($1) AS r (key text, agent_id text, holder text, after text)
LEFT JOIN agent_leases AS l ON l.agent_id = r.agent_id AND l.holder = r.holder,
LATERAL (
    SELECT string_agg(sandbox_document(s)::text, ',') AS documents,
           string_agg(concat_ws(' ', s.id, s.status, s.fencing_token, s.ttl_seconds, s.persistent),
                      ',') AS summary
    FROM unnest(ARRAY(SELECT s FROM sandboxes AS s
                      WHERE s.owner_agent_id = r.agent_id AND s.holder = r.holder
                        AND NOT has_ended(s.status)
                      ORDER BY s.fencing_token, s.id)) AS s) AS owned,
LATERAL (
    SELECT string_agg(format('{"id":"%s","sandbox_id":%s,"fencing_token":%s,"kind":"%s"}',
                             c.id, to_json(c.sandbox_id), c.fencing_token, c.kind),
                      ',' ORDER BY c.claim_by, c.id) AS documents
    FROM commands AS c
    WHERE c.agent_id = r.agent_id AND c.holder = r.holder AND c.claim_gen IS NULL) AS asked,
LATERAL (
    SELECT left(encode(sha256(convert_to(concat(l.term, '|', owned.summary, '|', asked.documents),
                                         'UTF8')), 'hex'), 24) AS cursor OFFSET 0) AS digest
