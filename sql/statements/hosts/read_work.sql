-- A holder's term, unfinished sandboxes and unclaimed commands, from one snapshot. The cursor covers
-- what the list asks of the host, and not lease_gen. 'unchanged' means that it equals `after`.
-- Its first half covers the term and the sandboxes, so that a brief list can leave those out when
-- only the commands have changed.
SELECT r.key, CASE WHEN digest.owned || digest.asked = r.after THEN 'unchanged' END,
       format('{"term":%s,"cursor":"%s",%s"commands":[%s]}',
              coalesce(l.term::text, 'null'), digest.owned || digest.asked,
              CASE WHEN r.brief AND starts_with(r.after, digest.owned) THEN '' ELSE (
                  SELECT format('"sandboxes":[%s],', string_agg(
                      CASE WHEN r.brief AND s.status IN ('running', 'paused', 'stopping')
                           THEN concat(
                               '{"id":', to_json(s.id), ',"status":"', s.status,
                               '","lease_gen":', s.lease_gen, ',"fencing_token":', s.fencing_token,
                               json_member('on_host_loss', s.on_host_loss),
                               ',"grace_seconds":', s.grace_seconds,
                               json_member('ttl_seconds', s.ttl_seconds),
                               ',"persistent":', s.persistent::text,
                               json_member('adopted', nullif(s.adopted, false)), '}')
                           ELSE sandbox_document(s) END, ','))
                  FROM unnest(owned.sandboxes) AS s) END,
              asked.documents)
FROM json_to_recordset($1) AS r (key text, agent_id text, holder text, after text, brief boolean)
LEFT JOIN agent_leases AS l ON l.agent_id = r.agent_id AND l.holder = r.holder,
LATERAL (
    SELECT ARRAY(SELECT s FROM sandboxes AS s
                 WHERE s.owner_agent_id = r.agent_id AND s.holder = r.holder
                   AND NOT has_ended(s.status)
                 ORDER BY s.fencing_token, s.id) AS sandboxes OFFSET 0) AS owned,
LATERAL (
    SELECT string_agg(concat_ws(' ', s.id, s.status, s.fencing_token, s.ttl_seconds, s.persistent),
                      ',') AS summary
    FROM unnest(owned.sandboxes) AS s) AS listed,
LATERAL (
    SELECT string_agg(format('{"id":"%s","sandbox_id":%s,"fencing_token":%s,"kind":"%s"}',
                             c.id, to_json(c.sandbox_id), c.fencing_token, c.kind),
                      ',' ORDER BY c.claim_by, c.id) AS documents
    FROM commands AS c
    WHERE c.agent_id = r.agent_id AND c.holder = r.holder AND c.claim_gen IS NULL) AS asked,
LATERAL (
    SELECT left(encode(sha256(convert_to(concat(l.term, '|', listed.summary), 'UTF8')), 'hex'), 16)
               AS owned,
           left(encode(sha256(convert_to(concat(asked.documents), 'UTF8')), 'hex'), 16) AS asked
    OFFSET 0) AS digest
