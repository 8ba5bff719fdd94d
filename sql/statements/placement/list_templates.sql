-- A page of templates, in name order.
SELECT '', NULL, page(array_agg(to_json(t) ORDER BY name), array_agg(name ORDER BY name),
                      ($1 -> 0 ->> 'limit')::integer)
FROM (SELECT * FROM templates WHERE name > coalesce($1 -> 0 ->> 'after', '')
      ORDER BY name LIMIT ($1 -> 0 ->> 'limit')::integer + 1) AS t
