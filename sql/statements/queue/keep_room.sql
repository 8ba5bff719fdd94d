-- Chooses, among the hosts proposed, the one on which all controllers keep room for a project's first
-- waiting sandbox. A host is best if only sandboxes placed since the wait began are in the way there.
-- After that the present choice stands, since room that has been gathered would be lost, and then the
-- host that lacks least. Answers nothing.
WITH request AS MATERIALIZED (
    SELECT r.hosts, s.id, s.project, s.cpu, s.memory_mb, s.disk_mb, s.resources,
           CASE WHEN s.status = 'queued' THEN s.created_at ELSE s.updated_at END AS since
    FROM json_to_recordset($1) AS r (id text, hosts text[])
    JOIN sandboxes AS s USING (id)
), chosen AS MATERIALIZED (
    SELECT r.project, r.id, best.agent_id
    FROM request AS r
    LEFT JOIN kept_room AS k ON k.project = r.project AND k.sandbox_id = r.id,
    LATERAL (
        SELECT a.id AS agent_id
        FROM agents AS a,
        LATERAL (SELECT coalesce(sum(s.cpu), 0) AS cpu, coalesce(sum(s.memory_mb), 0) AS memory_mb,
                        coalesce(sum(s.disk_mb), 0) AS disk_mb, count(*),
                        coalesce(sum_resources(s.resources), '{}') AS resources
                 FROM sandboxes AS s
                 WHERE s.owner_agent_id = a.id AND NOT has_ended(s.status)
                   AND s.placed_at > r.since) AS newer
        WHERE a.id = ANY (r.hosts)
        ORDER BY host_has_room(a, r.cpu - newer.cpu, r.memory_mb - newer.memory_mb, 1 - newer.count,
                               add_resources(r.resources,
                                             coalesce(negate_resources(newer.resources), '{}')))
                     AND host_has_disk(a, r.disk_mb - newer.disk_mb) DESC,
                 a.id IS NOT DISTINCT FROM k.agent_id DESC,
                 greatest((a.cpu_used - a.cpu_total) / r.cpu,
                          (a.memory_mb_used - a.memory_mb_total)::numeric / r.memory_mb), a.id
        LIMIT 1) AS best
    WHERE best.agent_id IS DISTINCT FROM k.agent_id
), kept AS (
    INSERT INTO kept_room (project, sandbox_id, agent_id)
    SELECT DISTINCT ON (project) * FROM chosen ORDER BY project
    ON CONFLICT (project) DO UPDATE SET sandbox_id = excluded.sandbox_id, agent_id = excluded.agent_id
    RETURNING project
)
SELECT stamp_project(project) FROM kept
