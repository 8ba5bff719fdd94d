-- Keeps what a host says of one of its orphans, for an adoption to restore. It needs a live lease.
-- Once the host's requests come to 64 MiB, only the limits of a further one are kept.
-- No row means that the host has no such orphan.
WITH request AS MATERIALIZED (
    SELECT r.*, lease_objection(l, r.holder, r.lease_gen) AS objection
    FROM json_to_recordset(locked($1)) AS r (
        agent_id text, id text, holder text, lease_gen bigint, fencing_token bigint, running_ms bigint,
        project text, created_at timestamptz, request jsonb)
    JOIN agent_leases AS l USING (agent_id)
), described AS (
    UPDATE orphans AS o
    SET described_copy = r.fencing_token, project = r.project,
        template = r.request ->> 'template', created_at = r.created_at,
        started_at = statement_timestamp() - r.running_ms * interval '1 millisecond'
    FROM request AS r
    WHERE o.agent_id = r.agent_id AND o.sandbox_id = r.id AND o.holder = r.holder
      AND o.fencing_token = r.fencing_token AND r.objection IS NULL
    RETURNING o.agent_id, o.sandbox_id, coalesce(r.request, '{}') AS request
), kept AS (
    INSERT INTO orphan_requests (agent_id, sandbox_id, request, bytes)
    SELECT d.agent_id, d.sandbox_id, taken.request, octet_length(taken.request::text)
    FROM described AS d, LATERAL (
        SELECT CASE WHEN sum(k.bytes) >= 64 * 1024 * 1024 THEN limits_of_request(d.request)
                    ELSE d.request END
        FROM orphan_requests AS k WHERE k.agent_id = d.agent_id AND k.sandbox_id <> d.sandbox_id
    ) AS taken (request)
    ON CONFLICT (agent_id, sandbox_id) DO UPDATE SET request = excluded.request, bytes = excluded.bytes
)
SELECT agent_id, objection,
       json_strip_nulls(json_build_object('applied', objection IS NULL, 'reason', objection))
FROM request WHERE objection IS NOT NULL OR agent_id IN (SELECT agent_id FROM described)
