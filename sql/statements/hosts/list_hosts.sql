-- A page of hosts, in id order.
SELECT '', NULL, page(array_agg(host_document(a, l) ORDER BY id), array_agg(id ORDER BY id),
                      ($1 -> 0 ->> 'limit')::integer)
FROM (SELECT a.id, a, l FROM agents AS a JOIN agent_leases AS l ON l.agent_id = a.id
      WHERE a.id > coalesce($1 -> 0 ->> 'after', '')
        AND ($1 -> 0 ->> 'region' IS NULL OR a.region = $1 -> 0 ->> 'region')
        AND ($1 -> 0 ->> 'labels' IS NULL OR a.labels @> ($1 -> 0 ->> 'labels')::jsonb)
        AND ($1 -> 0 ->> 'stale' IS NULL OR is_fresh(a) <> ($1 -> 0 ->> 'stale')::boolean)
        AND ($1 -> 0 ->> 'fenced' IS NULL OR is_live(l) <> ($1 -> 0 ->> 'fenced')::boolean)
        AND ($1 -> 0 ->> 'draining' IS NULL OR a.draining = ($1 -> 0 ->> 'draining')::boolean)
      ORDER BY a.id LIMIT ($1 -> 0 ->> 'limit')::integer + 1) AS found
