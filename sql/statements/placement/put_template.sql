-- Defines a template's default sizes.
WITH defined AS (
    INSERT INTO templates AS t (name, cpu, memory_mb, disk_mb)
    SELECT * FROM json_to_recordset($1) AS r (name text, cpu numeric, memory_mb bigint, disk_mb bigint)
    ON CONFLICT (name) DO UPDATE
    SET cpu = excluded.cpu, memory_mb = excluded.memory_mb, disk_mb = excluded.disk_mb
    RETURNING json_strip_nulls(to_json(t)) AS document, bar_older_controllers(NULL, t.disk_mb)
), recorded AS (
    INSERT INTO events (kind, cause, actor, detail)
    SELECT 'template', 'defined', $1 -> 0 ->> 'actor', document::jsonb FROM defined
)
SELECT '', NULL, document FROM defined
