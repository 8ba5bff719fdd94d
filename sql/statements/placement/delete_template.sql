-- Removes a template's default sizes. No row means that it had none.
WITH removed AS (
    DELETE FROM templates AS t WHERE name = $1 -> 0 ->> 'name'
    RETURNING jsonb_strip_nulls(to_jsonb(t)) AS document
)
INSERT INTO events (kind, cause, actor, detail)
SELECT 'template', 'removed', $1 -> 0 ->> 'actor', document FROM removed
RETURNING '', NULL, NULL
