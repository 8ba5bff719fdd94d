-- Defines a template's default sizes.
WITH defined AS (
    INSERT INTO templates AS t (name, cpu, memory_mb)
    SELECT * FROM json_to_recordset($1) AS r (name text, cpu numeric, memory_mb bigint)
    ON CONFLICT (name) DO UPDATE SET cpu = excluded.cpu, memory_mb = excluded.memory_mb
    RETURNING to_json(t) AS document
), recorded AS (
    INSERT INTO events (kind, cause, actor, detail)
    SELECT 'template', 'defined', $1 -> 0 ->> 'actor', document::jsonb FROM defined
)
SELECT '', NULL, document FROM defined
