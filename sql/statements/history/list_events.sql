-- The events after an id, or the last few, oldest first. Refuses a cursor that would hide a gap.
WITH visible AS NOT MATERIALIZED (
    SELECT id, at, kind, agent_id, sandbox_id, project, lease_gen, cause, actor, detail FROM events
    WHERE id IS NOT NULL AND id > coalesce(($1 -> 0 ->> 'after')::bigint, 0)
      AND may_see_project($1 -> 0 ->> 'project', ($1 -> 0 ->> 'all_projects')::boolean, project)
      AND ($1 -> 0 ->> 'sandbox_id' IS NULL OR sandbox_id = $1 -> 0 ->> 'sandbox_id')
      AND ($1 -> 0 ->> 'kind' IS NULL OR kind = $1 -> 0 ->> 'kind')
      AND ($1 -> 0 ->> 'sandboxes' IS NULL
           OR (sandbox_id IS NOT NULL) = ($1 -> 0 ->> 'sandboxes')::boolean)
), matching AS NOT MATERIALIZED (
    SELECT * FROM visible WHERE $1 -> 0 ->> 'agent_id' IS NULL OR agent_id = $1 -> 0 ->> 'agent_id'
), departures AS MATERIALIZED (
    -- A move is an event of the new host. These are kept apart so that each half can use its index.
    SELECT * FROM visible
    WHERE ($1 -> 0 ->> 'departures')::boolean AND kind = 'sandbox_moved'
      AND detail ->> 'from_agent_id' = $1 -> 0 ->> 'agent_id' AND agent_id <> $1 -> 0 ->> 'agent_id'
), found AS MATERIALIZED (
    ((SELECT * FROM matching WHERE $1 -> 0 ->> 'last' IS NULL
      ORDER BY id LIMIT ($1 -> 0 ->> 'limit')::integer)
     UNION ALL SELECT * FROM departures WHERE $1 -> 0 ->> 'last' IS NULL
     ORDER BY id LIMIT ($1 -> 0 ->> 'limit')::integer)
    UNION ALL
    ((SELECT * FROM matching ORDER BY id DESC LIMIT coalesce(($1 -> 0 ->> 'last')::integer, 0))
     UNION ALL SELECT * FROM departures
     ORDER BY id DESC LIMIT coalesce(($1 -> 0 ->> 'last')::integer, 0))
)
SELECT '',
       CASE WHEN r.after > n.last_id THEN 'cursor_ahead'
            WHEN r.after > 0 AND r.after < n.pruned_id THEN 'events_pruned' END,
       json_strip_nulls(json_build_object(
           'items', (SELECT coalesce(json_agg(found ORDER BY id), '[]') FROM found),
           'next', (SELECT CASE WHEN r.last IS NULL AND count(*) = r.limit THEN max(id)
                                ELSE n.last_id END FROM found)))
FROM event_numbering AS n, json_to_recordset($1) AS r (after bigint, "limit" integer, last integer)
