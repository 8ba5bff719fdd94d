-- Starts a read of the fleet. It is a read of changes if the last one's snapshot still applies: no
-- host has been forgotten since, and the server is not behind it. Otherwise it is of everything.
SELECT pg_current_snapshot(), f.hosts_forgotten, epoch_ms(statement_timestamp()),
       set_config('tenure.since', CASE
           WHEN r.hosts_forgotten = f.hosts_forgotten
                AND pg_snapshot_xmax(r.since) <= pg_snapshot_xmax(pg_current_snapshot())
           THEN r.since::text ELSE '1:1:' END, true) = '1:1:',
       (SELECT coalesce(json_agg(t), '[]') FROM templates AS t)
FROM fleet AS f, json_to_recordset($1) AS r (since pg_snapshot, hosts_forgotten bigint)
