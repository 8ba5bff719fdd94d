-- A page of the projects that have a share, limits or unfinished sandboxes, in name order.
SELECT '', NULL, page(array_agg(project_document(name) ORDER BY name COLLATE "C"),
                      array_agg(name ORDER BY name COLLATE "C"), ($1 -> 0 ->> 'limit')::integer)
FROM (SELECT name
      FROM (SELECT name FROM projects
            UNION
            SELECT project FROM project_use WHERE sandboxes + queued > 0) AS known
      WHERE name COLLATE "C" > coalesce($1 -> 0 ->> 'after', '')
        AND may_see_project($1 -> 0 ->> 'project', ($1 -> 0 ->> 'all_projects')::boolean, name)
      ORDER BY name COLLATE "C" LIMIT ($1 -> 0 ->> 'limit')::integer + 1) AS listed
