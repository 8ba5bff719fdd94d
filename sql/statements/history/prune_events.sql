-- Removes a small batch of the oldest events, once they are past retention. Answers if it was full.
WITH old AS MATERIALIZED (
    SELECT id, xid FROM (SELECT id, xid, at FROM events WHERE id IS NOT NULL ORDER BY id LIMIT 1000) AS oldest
    WHERE at < statement_timestamp()
               - ($1 -> 0 ->> 'retention_ms')::bigint * interval '1 millisecond'
), removed AS (
    DELETE FROM events WHERE id IS NOT NULL AND id <= (SELECT max(id) FROM old)
), noted AS (
    UPDATE event_numbering SET (pruned_id, pruned_xid) = (SELECT max(id), max(xid) FROM old)
    WHERE only_row AND EXISTS (SELECT FROM old)
)
SELECT '', NULL, NULL FROM old HAVING count(*) = 1000
