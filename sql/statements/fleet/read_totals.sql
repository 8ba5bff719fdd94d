-- The fleet's totals that a snapshot of hosts does not hold.
SELECT '', NULL, json_build_object(
    'sandboxes', (SELECT coalesce(json_object_agg(status, count), '{}')
                  FROM (SELECT status, count(*) FROM sandboxes WHERE NOT has_ended(status)
                        GROUP BY status) AS counts),
    'orphans', (SELECT count(*) FROM orphans),
    'refused_hosts', (SELECT count(*) FROM hosts_being_refused()),
    'brake', json_build_object('engaged', brake_engaged, 'mode', brake_mode))
FROM fleet WHERE only_row
