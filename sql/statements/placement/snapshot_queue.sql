-- The sandboxes that have joined or left the queue since the last read, found by their events, and those
-- that are `unread`; or else all that are in it. One that has left has only its id. So that a long queue
-- comes a page at a time, all but the oldest few have only that and their generation.
WITH since AS MATERIALIZED (
    SELECT pg_snapshot_xmax(since) AS from_xid, ARRAY(SELECT pg_snapshot_xip(since)) AS were_open
    FROM (SELECT nullif(current_setting('tenure.queue_since'), '')::pg_snapshot AS since) AS given
    WHERE since IS NOT NULL
), changed AS MATERIALIZED (
    SELECT sandbox_id AS id
    FROM (SELECT e.sandbox_id, e.detail FROM since, events AS e
          WHERE e.xid >= from_xid AND e.xid < pg_snapshot_xmax(pg_current_snapshot())
          UNION ALL
          SELECT e.sandbox_id, e.detail FROM since, events AS e WHERE e.xid = ANY (were_open)) AS news
    WHERE 'queued' IN (detail ->> 'from', detail ->> 'to')
    UNION
    SELECT id FROM since, json_array_elements_text($1 -> 0 -> 'unread') AS id
), listed AS MATERIALIZED (
    SELECT c.id, s.lease_gen
    FROM changed AS c LEFT JOIN sandboxes AS s ON s.id = c.id AND s.status = 'queued'
    UNION ALL
    SELECT id, lease_gen FROM sandboxes
    WHERE owner_agent_id IS NULL AND NOT has_ended(status) AND NOT EXISTS (SELECT FROM since)
    ORDER BY lease_gen
)
SELECT s.id, s.lease_gen, s.project, coalesce(s.priority, 0), epoch_ms(s.created_at),
       epoch_ms(queued_until(s)) + 1, demand_document(s)
FROM (SELECT id FROM listed WHERE lease_gen IS NOT NULL LIMIT 2000) AS page JOIN sandboxes AS s USING (id)
UNION ALL
SELECT id, lease_gen, NULL, NULL, NULL, NULL, NULL FROM listed
