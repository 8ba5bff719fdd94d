-- Sets a project's share and all its limits. Answers nothing.
WITH defined AS (
    INSERT INTO projects AS p (name, share, cpu, memory_mb, disk_mb, resources, sandboxes, queued)
    SELECT * FROM json_to_recordset($1) AS r (name text, share numeric, cpu numeric, memory_mb bigint,
                                              disk_mb bigint, resources jsonb, sandboxes bigint,
                                              queued bigint)
    ON CONFLICT (name) DO UPDATE
    SET share = excluded.share, cpu = excluded.cpu, memory_mb = excluded.memory_mb,
        disk_mb = excluded.disk_mb, resources = excluded.resources, sandboxes = excluded.sandboxes,
        queued = excluded.queued, updated_at = DEFAULT
    RETURNING p.name, jsonb_strip_nulls(to_jsonb(p) - 'updated_at') AS document, stamp_project(p.name),
              CASE WHEN has_limits(p) THEN require_logic_version(8, 'a quota') END
)
INSERT INTO events (kind, project, cause, actor, detail)
SELECT 'project', name, 'defined', $1 -> 0 ->> 'actor', document FROM defined
