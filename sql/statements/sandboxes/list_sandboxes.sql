-- A page of sandboxes: the unfinished ones first, then the ended, each in id order. A cursor is an
-- id, after "~" once the ended ones have begun.
WITH matching AS NOT MATERIALIZED (
    SELECT s FROM sandboxes AS s
    WHERE may_see($1 -> 0 ->> 'project', ($1 -> 0 ->> 'all_projects')::boolean, s)
      AND ($1 -> 0 ->> 'status' IS NULL OR status = $1 -> 0 ->> 'status')
      AND ($1 -> 0 ->> 'owner_agent_id' IS NULL OR owner_agent_id = $1 -> 0 ->> 'owner_agent_id')
      AND ($1 -> 0 ->> 'template' IS NULL OR template = $1 -> 0 ->> 'template')
      AND ($1 -> 0 ->> 'region' IS NULL OR region = $1 -> 0 ->> 'region')
), found AS (
    (SELECT s, (s).id AS cursor FROM matching
     WHERE NOT has_ended((s).status) AND ($1 -> 0 ->> 'ended')::boolean IS NOT TRUE
       AND (s).id > coalesce($1 -> 0 ->> 'after', '')
     ORDER BY (s).id LIMIT ($1 -> 0 ->> 'limit')::integer + 1)
    UNION ALL
    (SELECT s, '~' || (s).id FROM matching
     WHERE has_ended((s).status) AND ($1 -> 0 ->> 'ended')::boolean IS NOT FALSE
       AND has_ended($1 -> 0 ->> 'status') IS NOT FALSE
       AND (s).id > coalesce(substring($1 -> 0 ->> 'after' FROM '^~(.*)'), '')
     ORDER BY (s).id LIMIT ($1 -> 0 ->> 'limit')::integer + 1)
    LIMIT ($1 -> 0 ->> 'limit')::integer + 1
)
SELECT '', NULL, page(
    array_agg(sandbox_document(s, ($1 -> 0 ->> 'redacted')::boolean) ORDER BY cursor),
    array_agg(cursor ORDER BY cursor), ($1 -> 0 ->> 'limit')::integer)
FROM found
