-- Lists the hosts to reclaim and the sandboxes that may need moving, settling or evicting. It only
-- proposes: each statement that acts rechecks under the locks. A random sample bounds the work and
-- starves nothing.
WITH silent AS MATERIALIZED (
    SELECT l.agent_id, l.holder, l.ended, l.confirmed_dead OR has_passed(l.horizon_ms) AS passed
    FROM json_array_elements_text($1 -> 0 -> 'silent_hosts') AS id
    JOIN agent_leases AS l ON l.agent_id = id
), replaced AS MATERIALIZED (
    SELECT agent_id, holder FROM former_holders ORDER BY random() LIMIT 500
), evicting AS MATERIALIZED (
    SELECT agent_id, bool_or(is_past_deadline(h)) IS TRUE AS overdue,
           bool_or(move) AS moves
    FROM drain_holds AS h
    WHERE (move OR deadline IS NOT NULL) AND (SELECT brake_mode <> 'hold' FROM fleet WHERE only_row)
    GROUP BY agent_id
), suspect AS MATERIALIZED (
    SELECT s.id FROM silent AS h JOIN sandboxes AS s ON s.owner_agent_id = h.agent_id
    WHERE NOT has_ended(s.status)
      AND (s.status = 'creating' OR h.ended = 'confirmed_dead'
           OR (h.ended = 'reclaimed' AND (s.status, s.on_host_loss) <> ('lost', 'keep')))
    UNION
    SELECT s.id FROM replaced AS f
    JOIN sandboxes AS s ON s.owner_agent_id = f.agent_id AND s.holder = f.holder
    WHERE NOT has_ended(s.status)
    UNION
    SELECT id FROM sandboxes AS s
    WHERE status = 'creating' AND claim_by IS NOT NULL
      AND (claim_by <= statement_timestamp() OR is_unclaimable(s))
    UNION
    SELECT id FROM sandboxes WHERE holder IS NULL AND NOT has_ended(status)
), due AS (
    SELECT s.id, cause_to_move(s, a, l) IS NOT NULL AS may_move,
           is_reclaimable(s, l) AND s.status <> status_after_reclaim(s, l) AS may_settle,
           NULL AS eviction
    FROM (SELECT id FROM suspect ORDER BY random() LIMIT 5000) AS sample
    JOIN sandboxes AS s USING (id)
    JOIN agents AS a ON a.id = s.owner_agent_id
    JOIN agent_leases AS l ON l.agent_id = s.owner_agent_id
    UNION ALL
    SELECT s.id, false, false,
           CASE WHEN s.status = 'stopping' THEN 'under_way' WHEN h.overdue THEN 'now'
                ELSE 'if_room' END
    FROM evicting AS h JOIN sandboxes AS s ON s.owner_agent_id = h.agent_id
    WHERE NOT has_ended(s.status) AND s.holder IS NOT NULL AND (s.status <> 'stopping' OR s.moving)
      AND (h.overdue
           OR (h.moves AND s.on_host_loss = 'replace' AND s.status NOT IN ('creating', 'lost')
               AND (s.group_name IS NULL OR awaited_member(s.project, s.group_name, s.id) IS NULL)))
)
SELECT '', NULL, json_strip_nulls(json_build_object(
    'hosts', ARRAY(
        SELECT h.agent_id FROM silent AS h JOIN agent_leases AS l USING (agent_id)
        WHERE h.passed AND coalesce(h.ended, '') NOT IN ('reclaimed', 'confirmed_dead')
          AND NOT l.confirmed_dead
          AND (SELECT NOT brake_engaged AND next_reclaim_ms <= clock_ms FROM fleet WHERE only_row)
          AND EXISTS (SELECT FROM sandboxes AS s
                      WHERE s.owner_agent_id = l.agent_id AND s.holder = l.holder
                        AND NOT has_ended(s.status) AND is_overdue(s, l) OFFSET 0)
        ORDER BY l.horizon_ms),
    'sandboxes', (
        SELECT coalesce(json_agg(json_build_object(
            'id', s.id, 'owner_agent_id', s.owner_agent_id, 'lease_gen', s.lease_gen,
            'may_move', d.may_move, 'may_settle', d.may_settle, 'eviction', d.eviction,
            'may_stay', s.holder IS DISTINCT FROM l.holder
                        -- One that its host gave back returns there only as a replacement, and late.
                        AND (s.holder IS NOT NULL OR s.status <> 'creating'
                             OR (awaits_room(s) AND (SELECT a.penalised_until <= statement_timestamp()
                                                     FROM agents AS a WHERE a.id = s.owner_agent_id))),
            'waits_in', CASE WHEN awaits_room(s) THEN s.project END,
            'demand', demand_document(s))
            ORDER BY d.eviction = 'if_room' IS TRUE), '[]')
        FROM (SELECT * FROM due WHERE may_move OR may_settle OR eviction IS NOT NULL
              ORDER BY random() LIMIT 1000) AS d
        JOIN sandboxes AS s USING (id)
        JOIN agent_leases AS l ON l.agent_id = s.owner_agent_id)))
