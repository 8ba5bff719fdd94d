-- A page of the templates that have default sizes, in name order, and the templates that hosts offer.
WITH offered AS (
    SELECT name, sum(hosts) AS hosts
    FROM (SELECT artifacts, count(*) AS hosts FROM agents GROUP BY artifacts) AS alike,
         LATERAL (SELECT DISTINCT jsonb_array_elements_text(artifacts) COLLATE "C") AS each (name)
    GROUP BY name ORDER BY name LIMIT 1000
)
SELECT '', NULL, page(array_agg(json_strip_nulls(to_json(t)) ORDER BY name),
                      array_agg(name ORDER BY name), ($1 -> 0 ->> 'limit')::integer)::jsonb
                 || jsonb_build_object('offered', ARRAY(SELECT to_jsonb(offered) FROM offered))
FROM (SELECT * FROM templates WHERE name > coalesce($1 -> 0 ->> 'after', '')
      ORDER BY name LIMIT ($1 -> 0 ->> 'limit')::integer + 1) AS t
