-- A page of tokens, in name order, without their hashes.
SELECT '', NULL, page(array_agg(token_document(t) ORDER BY name), array_agg(name ORDER BY name),
                      ($1 -> 0 ->> 'limit')::integer)
FROM (SELECT t, name FROM tokens AS t WHERE name > coalesce($1 -> 0 ->> 'after', '')
      ORDER BY name LIMIT ($1 -> 0 ->> 'limit')::integer + 1) AS found
