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
           -- The agent of Tenure 0.1.0 asks for `brief` without `changes`. It would start a sandbox
           -- with no limits, perhaps before its first heartbeat had given that away.
           r.brief IS TRUE AND r.changes IS NOT TRUE AS ignores_limits,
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
          -- This reads every sandbox of the host at each change, so it sorts nothing. A row's hash is
          -- seeded by its copy, or the same change to two rows could cancel out.
          FROM (SELECT lpad((s.fencing_token % 32)::text, 2, '0') || lpad(to_hex(bit_xor(
                           hash_record_extended(ROW (s.status, s.accepting, s.ttl_seconds, s.persistent),
                                                hashtextextended(s.id, s.fencing_token)))
                           & x'ffffffffff'::bigint), 10, '0') AS part,
                       string_agg(s.id, ' ') AS ids,
                       sum(CASE WHEN had.is_brief AND s.status IN ('running', 'paused', 'stopping')
                                THEN 150 ELSE sandbox_bytes(s) END) AS bytes
                FROM sandboxes AS s
                WHERE s.owner_agent_id = r.agent_id AND s.holder = r.holder AND NOT has_ended(s.status)
                  AND NOT (had.ignores_limits AND s.started_at IS NULL AND s.status <> 'stopping'
                           AND needed_features(s) IS NOT NULL)
                  -- A brief list takes large sandboxes a few at a time, since each is sent whole until
                  -- it runs. Leaving one out is safe: that never stops a copy.
                  AND CASE WHEN had.is_brief AND s.status IN ('creating', 'lost') AND sandbox_bytes(s) > 4096
                           THEN s.id = ANY (ARRAY(
                               SELECT id
                               FROM (SELECT o.id, sum(sandbox_bytes(o)) OVER (ORDER BY o.fencing_token, o.id)
                                                  - sandbox_bytes(o) AS bytes_before
                                     FROM sandboxes AS o
                                     WHERE o.owner_agent_id = r.agent_id AND o.holder = r.holder
                                       AND NOT has_ended(o.status) AND sandbox_bytes(o) > 4096
                                       AND o.status NOT IN ('running', 'paused', 'stopping')
                                       AND NOT (had.ignores_limits AND o.started_at IS NULL
                                                AND needed_features(o) IS NOT NULL)) AS large
                               WHERE bytes_before < page_bytes()))
                           ELSE true END
                GROUP BY s.fencing_token % 32) AS each,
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
