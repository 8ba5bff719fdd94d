-- A holder's term, unfinished sandboxes, kept files and unclaimed commands, from one snapshot.
--
-- The cursor is a digest of what the list asks of the host, and 'unchanged' means that it equals
-- `after`. The sandboxes are dealt into 32 parts by fencing token, each with a digest of its own. A
-- host that asks for `changes` gets all those in its cursor, and then only the parts whose digests
-- differ. So the controller remembers nothing of what each host has, and a wrong cursor costs only a
-- longer reply. A `brief` list leaves the sandboxes out if none of them has changed.
SELECT r.key,
       CASE WHEN is_too_bulky(listed.due_bytes) THEN 'bulky'
            WHEN made.cursor = r.after THEN 'unchanged' END,
       CASE WHEN NOT is_too_bulky(listed.due_bytes) THEN format(
           '{"term":%s,"cursor":"%s",%s%s%s"commands":[%s]}', coalesce(l.term::text, 'null'), made.cursor,
           CASE WHEN had.parts IS NOT NULL AND NOT listed.is_same THEN format('"parts":%s,', to_json(ARRAY(
               SELECT DISTINCT left(part, 2)::integer FROM unnest(had.parts || listed.parts) AS part
               WHERE part <> ALL (had.parts) OR part <> ALL (listed.parts) ORDER BY 1))) END,
           CASE WHEN NOT listed.is_same THEN (
               SELECT format('"sandboxes":[%s],', string_agg(
                   CASE WHEN had.is_brief AND s.status IN ('running', 'paused', 'stopping')
                        THEN brief_document(s)
                        WHEN r.changes THEN document_to_keep(s) ELSE sandbox_document(s) END,
                   ',' ORDER BY s.fencing_token, s.id))
               FROM sandboxes AS s WHERE s.id = ANY (listed.due_ids)) END,
           kept.member, asked.documents) END
FROM json_to_recordset($1) AS r (key text, agent_id text, holder text, after text, brief boolean,
                                 changes boolean)
LEFT JOIN agent_leases AS l ON l.agent_id = r.agent_id AND l.holder = r.holder,
-- What the host has. Its parts count only if they are of this term.
LATERAL (
    SELECT (r.brief OR r.changes) IS TRUE AS is_brief,
           CASE WHEN r.changes AND starts_with(r.after, l.term || '-')
                THEN ARRAY(SELECT part FROM unnest(string_to_array(r.after, '.')) AS part
                           WHERE part ~ '^([0-2][0-9]|3[01])[0-9a-f]{10}$') END AS parts
    OFFSET 0) AS had,
-- The parts as they are, and which sandboxes are due to be sent.
LATERAL (
    SELECT parts, digest, is_same, due_ids, CASE WHEN is_same THEN 0 ELSE due_bytes END AS due_bytes
    FROM (SELECT coalesce(array_agg(part ORDER BY part), '{}') AS parts,
                 string_to_array(string_agg(ids, ' ') FILTER (WHERE is_due), ' ') AS due_ids,
                 coalesce(sum(bytes) FILTER (WHERE is_due), 0)::bigint AS due_bytes
          FROM (SELECT to_char(fencing_token % 32, 'FM00')
                           || short_digest(string_agg(summary, ',' ORDER BY id), 10) AS part,
                       string_agg(id, ' ') AS ids, sum(bytes) AS bytes
                FROM (SELECT s.id, s.status, s.fencing_token,
                             concat_ws(' ', s.id, s.status, s.fencing_token, s.accepting, s.ttl_seconds,
                                       s.persistent) AS summary,
                             size.bytes, sum(size.bytes) FILTER (WHERE size.bytes > 4096)
                                 OVER (ORDER BY s.fencing_token, s.id) - size.bytes AS bytes_before
                      FROM sandboxes AS s, LATERAL (
                          SELECT CASE WHEN had.is_brief AND s.status IN ('running', 'paused', 'stopping')
                                      THEN 150 ELSE sandbox_bytes(s) END AS bytes) AS size
                      WHERE s.owner_agent_id = r.agent_id AND s.holder = r.holder
                        AND NOT has_ended(s.status)
                        -- The agent of Tenure 0.1.0 asks for `brief` without `changes`. It would start
                        -- this with no limits, perhaps before its first heartbeat had given it away.
                        AND NOT (r.brief IS TRUE AND r.changes IS NOT TRUE AND s.started_at IS NULL
                                 AND s.status <> 'stopping'
                                 AND needed_features(s) IS NOT NULL)) AS owned
                -- A brief list takes large sandboxes a few at a time, since each is sent whole until it
                -- runs. Leaving one out is safe: that never stops a copy.
                WHERE NOT (had.is_brief AND status IN ('creating', 'lost') AND bytes > 4096
                           AND bytes_before >= page_bytes())
                GROUP BY fencing_token % 32) AS each,
               LATERAL (SELECT (part <> ALL (had.parts)) IS NOT FALSE AS is_due) AS compared) AS whole,
         LATERAL (SELECT short_digest(concat(l.term, parts), 16) AS digest OFFSET 0) AS summed,
         LATERAL (SELECT coalesce(had.parts = parts,
                                  had.is_brief AND starts_with(r.after, digest), false) AS is_same) AS same
    OFFSET 0) AS listed,
LATERAL (
    SELECT string_agg(format('{"id":"%s","sandbox_id":%s,"fencing_token":%s,"kind":"%s"}',
                             c.id, to_json(c.sandbox_id), c.fencing_token, c.kind),
                      ',' ORDER BY c.claim_by, c.id) AS documents
    FROM commands AS c
    WHERE c.agent_id = r.agent_id AND c.holder = r.holder AND c.claim_gen IS NULL) AS asked,
LATERAL (
    SELECT '"kept_files":[' || string_agg(
               format('{"id":%s,"fencing_token":%s}', to_json(k.sandbox_id), k.fencing_token),
               ',' ORDER BY k.fencing_token, k.sandbox_id) || '],' AS member
    FROM kept_files AS k WHERE k.agent_id = l.agent_id) AS kept,
LATERAL (SELECT short_digest(concat(kept.member, asked.documents), 16) AS digest OFFSET 0) AS rest,
LATERAL (
    SELECT CASE WHEN r.changes
                THEN array_to_string(concat(l.term, '-', rest.digest) || listed.parts, '.')
                ELSE listed.digest || rest.digest END AS cursor
    OFFSET 0) AS made
