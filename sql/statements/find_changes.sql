-- The hosts, sandboxes and commands that were changed by transactions which the snapshot `since`
-- could not see, whoever made them. Without a usable `since`, topics is null: anything may have.
WITH since AS MATERIALIZED (
    SELECT pg_snapshot_xmax(since) AS from_xid, pg_snapshot_xmax(pg_current_snapshot()) AS to_xid,
           ARRAY(SELECT pg_snapshot_xip(since)) AS were_open
    FROM json_to_recordset($1) AS r (since pg_snapshot)
    WHERE pg_snapshot_xmax(since) <= pg_snapshot_xmax(pg_current_snapshot())
), event AS (
    SELECT e.* FROM since, events AS e WHERE e.xid >= from_xid AND e.xid < to_xid
    UNION ALL
    SELECT e.* FROM since, events AS e WHERE e.xid = ANY (were_open)
), command AS (
    SELECT c.id, c.agent_id, c.claim_gen FROM since, commands AS c
    WHERE c.changed_xid >= from_xid AND c.changed_xid < to_xid
    UNION ALL
    SELECT c.id, c.agent_id, c.claim_gen FROM since, commands AS c
    WHERE c.changed_xid = ANY (were_open)
), changed AS (
    SELECT unnest(ARRAY['events', 'host ' || agent_id, 'host ' || (detail ->> 'from_agent_id'),
                        'sandbox ' || sandbox_id]) AS topic
    FROM event
    UNION
    SELECT CASE WHEN claim_gen IS NULL THEN 'host ' || agent_id ELSE 'command ' || id END
    FROM command
)
SELECT '', NULL, json_build_object(
    'snapshot', pg_current_snapshot()::text,
    'topics', (SELECT ARRAY(SELECT topic FROM changed WHERE topic IS NOT NULL) FROM since))
