-- Gives the next ids to events that have committed. Every transaction below numbered_below has been
-- dealt with, unless that bound came from another server in a dump. Answers nothing.
WITH state AS MATERIALIZED (
    SELECT last_id, pg_snapshot_xmin(pg_current_snapshot()) AS oldest_open,
           CASE WHEN numbered_below <= pg_snapshot_xmin(pg_current_snapshot()) THEN numbered_below
                ELSE '0' END AS from_xid
    FROM event_numbering WHERE only_row
), fresh AS MATERIALIZED (
    SELECT place, row_number() OVER (ORDER BY recorded) AS nth
    FROM (SELECT ctid AS place, recorded FROM events
          WHERE xid >= (SELECT from_xid FROM state) AND id IS NULL
          ORDER BY recorded LIMIT 20000) AS waiting
), numbered AS (
    UPDATE events AS e SET id = (SELECT last_id FROM state) + f.nth
    FROM fresh AS f WHERE e.ctid = f.place
)
UPDATE event_numbering AS n
SET last_id = s.last_id + total.count,
    numbered_below = CASE WHEN total.count < 20000 THEN s.oldest_open ELSE s.from_xid END
FROM state AS s, (SELECT count(*) FROM fresh) AS total
WHERE n.only_row AND total.count > 0
