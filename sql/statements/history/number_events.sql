-- Gives the next ids to events that have committed. Those that the snapshot numbered_as_of could see
-- have theirs, unless it came from another server in a dump. Answers nothing.
WITH state AS MATERIALIZED (
    SELECT last_id,
           CASE WHEN pg_snapshot_xmax(numbered_as_of) <= pg_snapshot_xmax(pg_current_snapshot())
                THEN numbered_as_of ELSE '1:1:' END AS since
    FROM event_numbering WHERE only_row
), fresh AS MATERIALIZED (
    SELECT place, row_number() OVER (ORDER BY recorded) AS nth
    FROM (SELECT ctid AS place, recorded FROM events
          WHERE xid >= (SELECT pg_snapshot_xmax(since) FROM state) AND id IS NULL
          UNION ALL
          SELECT ctid, recorded FROM events
          WHERE xid = ANY (ARRAY(SELECT pg_snapshot_xip(since) FROM state)) AND id IS NULL
          ORDER BY recorded LIMIT 20000) AS waiting
), numbered AS (
    UPDATE events AS e SET id = (SELECT last_id FROM state) + f.nth
    FROM fresh AS f WHERE e.ctid = f.place
)
UPDATE event_numbering AS n
SET last_id = s.last_id + total.count,
    numbered_as_of = CASE WHEN total.count < 20000 THEN pg_current_snapshot() ELSE s.since END
FROM state AS s, (SELECT count(*) FROM fresh) AS total
WHERE n.only_row AND (total.count > 0 OR n.numbered_as_of::text <> s.since::text)
