-- Helpers for the JSON that statements answer with.

-- One more member of a JSON object; nothing if the value is null. A document made of these costs
-- under half of json_strip_nulls(json_build_object(...)), which writes it, parses it and writes it.
CREATE OR REPLACE FUNCTION json_member(name text, value anyelement)
RETURNS text STABLE LANGUAGE sql AS $$
    SELECT ',"' || name || '":' || to_json(value)::text
$$;

-- A page ends with the item that takes it past this size.
CREATE OR REPLACE FUNCTION page_bytes() RETURNS bigint IMMUTABLE RETURN 4 * 1024 * 1024;

-- A page of a listing: up to `size` documents, or fewer if they are large. There is a next page if a
-- cursor is left over, so a statement gives one more than it wants. It may leave off documents at the
-- end that it knows will not fit.
CREATE OR REPLACE FUNCTION page(documents json[], cursors text[], size integer)
RETURNS text STABLE LANGUAGE sql AS $$
    SELECT format('{"items":[%s],"next":%s}', string_agg(document, ',' ORDER BY place),
                  CASE WHEN cardinality(cursors) > count(*) THEN to_json(cursors[count(*)])::text
                       ELSE 'null' END)
    FROM (SELECT d.document::text, d.place,
                 sum(octet_length(d.document::text)) OVER (ORDER BY d.place)
                     - octet_length(d.document::text) AS bytes_before
          FROM unnest(documents[:size]) WITH ORDINALITY AS d (document, place)
          WHERE d.document IS NOT NULL) AS sized
    WHERE bytes_before < page_bytes()
$$;

-- The snapshot at the end of a listing's cursor. NULL if it has none, or a caller has mangled it.
CREATE OR REPLACE FUNCTION snapshot_in(page_cursor text) RETURNS pg_snapshot STABLE LANGUAGE plpgsql AS $$
BEGIN
    RETURN nullif(split_part(page_cursor, '!', 2), '')::pg_snapshot;
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION short_digest(words text, digits integer) RETURNS text STABLE
RETURN left(encode(sha256(convert_to(coalesce(words, ''), 'UTF8')), 'hex'), digits);
