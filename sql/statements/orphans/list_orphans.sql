-- A page of orphans, by host and id. One that its host is about to describe is left out for a moment,
-- lest it be adopted without its request.
SELECT '', NULL, page(
    array_agg(json_strip_nulls(json_build_object(
        'agent_id', agent_id, 'id', sandbox_id, 'fencing_token', fencing_token, 'cpu', cpu,
        'memory_mb', memory_mb, 'disk_mb', disk_mb, 'stop_requested', stop_requested,
        'first_seen_at', first_seen_at, 'project', CASE WHEN is_described THEN project END,
        'template', CASE WHEN is_described THEN template END,
        'started_at', CASE WHEN is_described THEN started_at END))
        ORDER BY agent_id, sandbox_id),
    array_agg(agent_id || '~' || sandbox_id ORDER BY agent_id, sandbox_id),
    ($1 -> 0 ->> 'limit')::integer)
FROM (SELECT o.*, is_described(o) FROM orphans AS o
      WHERE (is_described(o) OR (awaited_until > statement_timestamp()) IS NOT TRUE)
        AND ($1 -> 0 ->> 'agent_id' IS NULL OR agent_id = $1 -> 0 ->> 'agent_id')
        AND ($1 -> 0 ->> 'id' IS NULL OR sandbox_id = $1 -> 0 ->> 'id')
        AND ($1 -> 0 ->> 'after' IS NULL
             OR (agent_id, sandbox_id) > (split_part($1 -> 0 ->> 'after', '~', 1),
                                          split_part($1 -> 0 ->> 'after', '~', 2)))
      ORDER BY agent_id, sandbox_id LIMIT ($1 -> 0 ->> 'limit')::integer + 1) AS found
