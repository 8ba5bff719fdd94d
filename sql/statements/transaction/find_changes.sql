-- The topics that were changed by transactions which the snapshot `since` could not see, whoever
-- made them, less what announce.sql has told this controller. Without a usable `since`, topics is
-- null: anything may have.
WITH since AS MATERIALIZED (
    SELECT pg_snapshot_xmax(since) AS from_xid, pg_snapshot_xmax(pg_current_snapshot()) AS to_xid,
           ARRAY(SELECT pg_snapshot_xip(since)) AS were_open, announced
    FROM json_to_recordset($1) AS r (since pg_snapshot, announced xid8[])
    WHERE pg_snapshot_xmax(since) <= pg_snapshot_xmax(pg_current_snapshot())
), new_events (e) AS (
    SELECT e FROM since, events AS e WHERE e.xid >= from_xid AND e.xid < to_xid
    UNION ALL
    SELECT e FROM since, events AS e WHERE e.xid = ANY (were_open)
), new_commands (xid, topic) AS (
    SELECT c.changed_xid, topic_of(c) FROM since, commands AS c
    WHERE c.changed_xid >= from_xid AND c.changed_xid < to_xid
    UNION ALL
    SELECT c.changed_xid, topic_of(c) FROM since, commands AS c WHERE c.changed_xid = ANY (were_open)
), changed (topic) AS (
    SELECT unnest(topics_of(e)) FROM new_events
    WHERE (e).xid NOT IN (SELECT unnest(announced) FROM since) OR is_left_for_poll(e)
    UNION
    SELECT topic FROM new_commands WHERE xid NOT IN (SELECT unnest(announced) FROM since)
)
SELECT '', NULL, json_build_object(
    'snapshot', pg_current_snapshot()::text,
    'topics', (SELECT ARRAY(SELECT topic FROM changed WHERE topic IS NOT NULL) FROM since))
