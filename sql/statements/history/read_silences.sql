-- For each of the given TTLs, the recorded silences that would have fenced a live host. A host stops
-- acting at 98% of its TTL. The record covers all of the fleet clock until it has been pruned.
SELECT '', NULL, json_build_object(
    'observed_ms', f.clock_ms - CASE WHEN kept.last_id > 100000 THEN kept.from_ms ELSE 0 END,
    'silences', kept.count,
    'longest_seconds', round(extract(epoch FROM kept.longest), 3),
    'ttls', (SELECT json_agg(json_build_object('ttl_ms', ttl_ms::bigint, 'wrong_fences', over.times,
                                               'hosts_fenced', over.hosts) ORDER BY ttl_ms::bigint)
             FROM json_array_elements_text($1 -> 0 -> 'ttls_ms') AS ttl_ms,
             LATERAL (SELECT count(*) AS times, count(DISTINCT agent_id) AS hosts FROM silences
                      WHERE duration > ttl_ms::bigint * interval '0.98 milliseconds') AS over))
FROM fleet AS f,
     (SELECT count(*), max(id) AS last_id, min(clock_ms) AS from_ms, max(duration) AS longest
      FROM silences) AS kept
