-- A page of sandboxes: the unfinished ones first, then the ended, each in id order.
--
-- A sandbox can end between two pages, and must be neither shown twice nor missed. So it keeps to the
-- half that it was in when the first page was read, and the cursor carries that read's snapshot. A
-- cursor is "~" once the second half has begun, then an id, then "!" and the snapshot.
WITH position AS MATERIALIZED (
    SELECT starts_with(after, '~') AS in_second_half, ltrim(split_part(after, '!', 1), '~') AS id,
           coalesce(snapshot_in(after), pg_current_snapshot()) AS began
    FROM coalesce($1 -> 0 ->> 'after', '') AS after
), matching AS NOT MATERIALIZED (
    SELECT id, sandbox_bytes(s) AS bytes, has_ended(status) AS has_ended,
           -- With a filter on either, there is only one half.
           has_ended(status) AND ($1 -> 0 ->> 'ended' IS NOT NULL OR $1 -> 0 ->> 'status' IS NOT NULL
               OR (pg_visible_in_snapshot(ended_xid, pg_current_snapshot())
                   AND NOT pg_visible_in_snapshot(ended_xid, (SELECT began FROM position))) IS NOT TRUE)
               AS in_second_half
    FROM sandboxes AS s
    WHERE may_see($1 -> 0 ->> 'project', ($1 -> 0 ->> 'all_projects')::boolean, s)
      AND ($1 -> 0 ->> 'status' IS NULL OR status = $1 -> 0 ->> 'status')
      AND ($1 -> 0 ->> 'owner_agent_id' IS NULL OR owner_agent_id = $1 -> 0 ->> 'owner_agent_id')
      AND ($1 -> 0 ->> 'template' IS NULL OR template = $1 -> 0 ->> 'template')
      AND ($1 -> 0 ->> 'region' IS NULL OR region = $1 -> 0 ->> 'region')
      AND ($1 -> 0 ->> 'group' IS NULL OR group_name = $1 -> 0 ->> 'group')
      AND ($1 -> 0 ->> 'search' IS NULL OR strpos(lower(id), lower(($1 -> 0 ->> 'search') COLLATE "C")) > 0)
      AND ($1 -> 0 ->> 'metadata' IS NULL OR metadata @> ($1 -> 0 ->> 'metadata')::jsonb)
), found AS (
    (SELECT id, bytes, id AS place FROM matching
     WHERE NOT has_ended AND ($1 -> 0 ->> 'ended')::boolean IS NOT TRUE
       AND id > (SELECT id FROM position) AND NOT (SELECT in_second_half FROM position)
     ORDER BY id LIMIT ($1 -> 0 ->> 'limit')::integer + 1)
    UNION ALL
    -- Those that have ended since the first page. They are found through their events.
    (SELECT id, bytes, id FROM matching
     WHERE has_ended AND NOT in_second_half AND $1 -> 0 ->> 'after' IS NOT NULL
       AND id = ANY (ARRAY(SELECT sandbox_id FROM events
                           WHERE xid >= (SELECT pg_snapshot_xmin(began) FROM position)
                             AND has_ended(detail ->> 'to')))
       AND id > (SELECT id FROM position) AND NOT (SELECT in_second_half FROM position)
     ORDER BY id LIMIT ($1 -> 0 ->> 'limit')::integer + 1)
    UNION ALL
    (SELECT id, bytes, '~' || id FROM matching
     WHERE has_ended AND in_second_half AND ($1 -> 0 ->> 'ended')::boolean IS NOT FALSE
       AND has_ended($1 -> 0 ->> 'status') IS NOT FALSE
       AND id > (SELECT CASE WHEN in_second_half THEN id ELSE '' END FROM position)
     ORDER BY id LIMIT ($1 -> 0 ->> 'limit')::integer + 1)
    ORDER BY place LIMIT ($1 -> 0 ->> 'limit')::integer + 1
), sized AS (
    SELECT *, sum(bytes) OVER (ORDER BY place) - bytes AS bytes_before FROM found
)
SELECT '', NULL, page(
    array_agg((SELECT sandbox_document(s, ($1 -> 0 ->> 'redacted')::boolean) FROM sandboxes AS s
               WHERE s.id = sized.id AND bytes_before < page_bytes()) ORDER BY place),
    array_agg(place || '!' || (SELECT began FROM position) ORDER BY place),
    ($1 -> 0 ->> 'limit')::integer)
FROM sized
