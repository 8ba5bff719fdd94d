-- The topics that were changed by transactions which the snapshot `since` could not see, whoever
-- made them. Without a usable `since`, topics is null: anything may have.
WITH since AS MATERIALIZED (
    SELECT pg_snapshot_xmax(since) AS from_xid, pg_snapshot_xmax(pg_current_snapshot()) AS to_xid,
           ARRAY(SELECT pg_snapshot_xip(since)) AS were_open
    FROM json_to_recordset($1) AS r (since pg_snapshot)
    WHERE pg_snapshot_xmax(since) <= pg_snapshot_xmax(pg_current_snapshot())
), changed (topic) AS (
    SELECT unnest(topics_of(e)) FROM since, events AS e WHERE e.xid >= from_xid AND e.xid < to_xid
    UNION
    SELECT unnest(topics_of(e)) FROM since, events AS e WHERE e.xid = ANY (were_open)
    UNION
    SELECT topic_of(c) FROM since, commands AS c
    WHERE c.changed_xid >= from_xid AND c.changed_xid < to_xid
    UNION
    SELECT topic_of(c) FROM since, commands AS c WHERE c.changed_xid = ANY (were_open)
)
SELECT '', NULL, json_build_object(
    'snapshot', pg_current_snapshot()::text,
    'topics', (SELECT ARRAY(SELECT topic FROM changed WHERE topic IS NOT NULL) FROM since))
