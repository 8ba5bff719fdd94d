-- About a mebibyte of a command's output after `seq`, and its result once no output is left. A host
-- that has gone quiet on a command gives 'command_lost'.
SELECT c.id,
       CASE WHEN c.result IS NULL AND piece.documents IS NULL
                 AND statement_timestamp() > least(
                     c.expires_at, c.heard_at + greatest(timing('longest_ttl'), '5 seconds'))
            THEN 'command_lost' END,
       format('{"output":[%s],"more":%s,"result":%s}', piece.documents, piece.more::text,
              coalesce(CASE WHEN NOT piece.more THEN c.result END, 'null'))
FROM json_to_recordset($1) AS r (command_id text, seq bigint)
JOIN commands AS c ON c.id = r.command_id,
LATERAL (
    SELECT string_agg(format('{"seq":%s,"stream":"%s","data":"%s"}', seq, stream, data), ','
                      ORDER BY seq) FILTER (WHERE bytes_before < 1048576) AS documents,
           bool_or(bytes_before >= 1048576) IS TRUE AS more
    FROM (SELECT o.*, sum(octet_length(o.data)) OVER (ORDER BY o.seq) - octet_length(o.data)
                      AS bytes_before
          FROM command_output AS o WHERE o.command_id = c.id AND o.seq > r.seq) AS unread) AS piece
