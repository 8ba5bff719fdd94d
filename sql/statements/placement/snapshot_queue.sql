-- The sandboxes that have joined or left the queue since the last read, found by their events; or else
-- all that are in it. One that has left has only its id.
WITH since AS MATERIALIZED (
    SELECT pg_snapshot_xmax(since) AS from_xid, ARRAY(SELECT pg_snapshot_xip(since)) AS were_open
    FROM (SELECT nullif(current_setting('tenure.queue_since'), '')::pg_snapshot AS since) AS given
    WHERE since IS NOT NULL
), changed AS MATERIALIZED (
    SELECT DISTINCT sandbox_id AS id
    FROM (SELECT e.sandbox_id, e.detail FROM since, events AS e
          WHERE e.xid >= from_xid AND e.xid < pg_snapshot_xmax(pg_current_snapshot())
          UNION ALL
          SELECT e.sandbox_id, e.detail FROM since, events AS e WHERE e.xid = ANY (were_open)) AS news
    WHERE 'queued' IN (detail ->> 'from', detail ->> 'to')
)
SELECT c.id, s.lease_gen, s.project, coalesce(s.priority, 0), epoch_ms(s.created_at),
       epoch_ms(queued_until(s)) + 1, CASE WHEN s.id IS NOT NULL THEN demand_document(s) END
FROM changed AS c LEFT JOIN sandboxes AS s ON s.id = c.id AND s.status = 'queued'
UNION ALL
SELECT s.id, s.lease_gen, s.project, coalesce(s.priority, 0), epoch_ms(s.created_at),
       epoch_ms(queued_until(s)) + 1, demand_document(s)
FROM sandboxes AS s
WHERE s.owner_agent_id IS NULL AND NOT has_ended(s.status) AND NOT EXISTS (SELECT FROM since)
ORDER BY 2
