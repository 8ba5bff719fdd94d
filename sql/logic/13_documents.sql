-- Helpers for the JSON that statements answer with.

-- One more member of a JSON object; nothing if the value is null. A document made of these costs
-- under half of json_strip_nulls(json_build_object(...)), which writes it, parses it and writes it.
CREATE OR REPLACE FUNCTION json_member(name text, value anyelement)
RETURNS text STABLE LANGUAGE sql AS $$
    SELECT ',"' || name || '":' || to_json(value)::text
$$;

-- A page of a listing, from up to one more document than it holds, and their cursors.
CREATE OR REPLACE FUNCTION page(documents json[], cursors text[], size integer) RETURNS text STABLE
RETURN format('{"items":%s,"next":%s}', to_json(coalesce(documents[:size], '{}')),
              CASE WHEN cardinality(cursors) > size THEN to_json(cursors[size])::text
                   ELSE 'null' END);
