-- A page of the hosts that are being refused, by id.
SELECT '', NULL, page(
    array_agg(json_build_object(
        'agent_id', agent_id, 'reason', reason,
        'known', EXISTS (SELECT FROM agents AS a WHERE a.id = agent_id),
        'first_seen_at', first_seen_at, 'last_seen_at', last_seen_at) ORDER BY agent_id),
    array_agg(agent_id ORDER BY agent_id), ($1 -> 0 ->> 'limit')::integer)
FROM (SELECT * FROM hosts_being_refused() WHERE agent_id > coalesce($1 -> 0 ->> 'after', '') COLLATE "C"
      ORDER BY agent_id LIMIT ($1 -> 0 ->> 'limit')::integer + 1) AS found
