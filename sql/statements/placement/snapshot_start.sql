-- Starts a read of the fleet. It is a read of changes if the last one's snapshot still applies: the
-- server is not behind it, no host has been forgotten since, and the stale threshold is the same.
-- Otherwise it is of everything. The same goes for the queue, unless events that it has not seen have
-- been pruned. A controller that knows of nothing queued reads the whole queue, which is cheaper than
-- looking through new events.
SELECT pg_current_snapshot(), f.hosts_forgotten, epoch_ms(statement_timestamp()),
       set_config('tenure.since', CASE WHEN applies AND r.hosts_forgotten = f.hosts_forgotten
                                            AND r.stale_after_ms = timing_ms('stale_after')
                                       THEN r.since::text ELSE '1:1:' END, true) = '1:1:',
       set_config('tenure.queue_since', CASE
           WHEN applies AND r.knows_queued
                        AND (pg_visible_in_snapshot(n.pruned_xid, pg_current_snapshot())
                             AND NOT pg_visible_in_snapshot(n.pruned_xid, r.since)) IS NOT TRUE
           THEN r.since::text ELSE '' END, true) = '',
       (SELECT coalesce(json_agg(t), '[]') FROM templates AS t), timing_ms('stale_after')
FROM fleet AS f, event_numbering AS n,
     json_to_recordset($1) AS r (since pg_snapshot, hosts_forgotten bigint, stale_after_ms bigint,
                                 knows_queued boolean),
     LATERAL (SELECT pg_snapshot_xmax(r.since) <= pg_snapshot_xmax(pg_current_snapshot())) AS last (applies)
