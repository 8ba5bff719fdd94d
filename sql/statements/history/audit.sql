-- Checks the live rows and the retained history against the promises, from one snapshot. History
-- that has been pruned proves nothing, so a check passes where it cannot see what came before.
WITH history AS MATERIALIZED (
    SELECT e.*, detail ->> 'from' AS from_status, detail ->> 'to' AS to_status,
           max(recorded) FILTER (WHERE kind = 'term_started') OVER of_host AS term_started,
           max(recorded) FILTER (WHERE kind = 'term_ended') OVER of_host AS term_ended,
           max(recorded) FILTER (WHERE kind = 'host_fresh') OVER of_host AS went_fresh,
           max(recorded) FILTER (WHERE kind = 'host_stale') OVER of_host AS went_stale,
           max(lease_gen) FILTER (WHERE kind = 'term_started') OVER of_host AS term,
           max(lease_gen) FILTER (WHERE kind LIKE 'term\_%') OVER of_host AS issued
    FROM events AS e
    WINDOW of_host AS (PARTITION BY agent_id ORDER BY recorded
                       ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
), change AS MATERIALIZED (
    SELECT h.*, lag(agent_id) OVER of_sandbox AS last_agent_id,
           lag(to_status) OVER of_sandbox AS last_to_status,
           lag(lease_gen) OVER of_sandbox AS last_lease_gen,
           lag(recorded) OVER of_sandbox AS last_recorded
    FROM history AS h WHERE kind IN ('sandbox_status', 'sandbox_moved')
    WINDOW of_sandbox AS (PARTITION BY sandbox_id ORDER BY recorded)
), restart AS MATERIALIZED (
    SELECT h.*, max((detail ->> 'exits')::integer) OVER of_copy AS exits_so_far
    FROM history AS h WHERE kind IN ('sandbox_exited', 'sandbox_restarted')
    WINDOW of_copy AS (PARTITION BY sandbox_id, detail -> 'fencing_token' ORDER BY recorded)
), reserved AS MATERIALIZED (
    SELECT a.*, coalesce(s.cpu, 0) AS cpu, coalesce(s.memory_mb, 0) AS memory_mb,
           coalesce(s.disk_mb, 0) + (SELECT coalesce(sum(k.disk_mb), 0) FROM kept_files AS k
                                     WHERE k.agent_id = a.id) AS disk_mb,
           coalesce(s.count, 0) AS net_slots, coalesce(s.resources, '{}') AS wanted, s.adopted
    FROM agents AS a
    LEFT JOIN (SELECT owner_agent_id, sum(cpu) AS cpu, sum(memory_mb) AS memory_mb, count(*),
                      add_resources(sum_resources(resources), '{}') AS resources,
                      sum(disk_mb) AS disk_mb, bool_or(adopted) AS adopted
               FROM sandboxes WHERE NOT has_ended(status) GROUP BY 1) AS s
        ON s.owner_agent_id = a.id
), project_rows AS MATERIALIZED (
    SELECT project, coalesce(sum(cpu) FILTER (WHERE placed), 0) AS cpu,
           coalesce(sum(memory_mb) FILTER (WHERE placed), 0) AS memory_mb,
           coalesce(sum(disk_mb) FILTER (WHERE placed), 0) + coalesce(sum(kept_mb), 0) AS disk_mb,
           add_resources(coalesce(sum_resources(resources) FILTER (WHERE placed), '{}'), '{}') AS resources,
           count(*) FILTER (WHERE placed) AS sandboxes, count(*) FILTER (WHERE NOT placed) AS queued,
           bool_or(adopted) AS adopted
    FROM (SELECT project, cpu, memory_mb, disk_mb, resources, adopted, status <> 'queued' AS placed,
                 NULL::bigint AS kept_mb
          FROM sandboxes WHERE NOT has_ended(status)
          UNION ALL
          SELECT s.project, 0, 0, 0, NULL, s.adopted, NULL, k.disk_mb
          FROM kept_files AS k JOIN sandboxes AS s ON s.id = k.sandbox_id) AS held
    GROUP BY project
), violation (name, example) AS (
    SELECT 'writes_under_a_lease', format('%s wrote to %s outside a term', agent_id, sandbox_id)
    FROM change WHERE cause = 'host' AND (term_ended > coalesce(term_started, 0) OR lease_gen < term)
    UNION ALL
    SELECT 'restarts_under_a_lease', format('%s told of a restart of %s outside a term', agent_id,
                                            sandbox_id)
    FROM restart WHERE term_ended > coalesce(term_started, 0) OR lease_gen < term
    UNION ALL
    -- A host has each exit recorded, which needs its lease, before it restarts anything.
    SELECT 'restarts_under_a_lease', format('%s restarted %s before its exit was recorded', agent_id,
                                            sandbox_id)
    FROM restart WHERE (detail ->> 'restarts')::integer > exits_so_far
    UNION ALL
    SELECT 'writes_by_the_owner', format('%s changed %s, which %s owned', agent_id, sandbox_id,
                                         last_agent_id)
    FROM change WHERE kind = 'sandbox_status' AND from_status IS NOT NULL AND cause <> 'adopted'
                  AND agent_id <> last_agent_id
    UNION ALL
    SELECT 'placed_on_eligible_hosts', format('%s went to %s while it was stale or fenced',
                                              sandbox_id, agent_id)
    FROM change WHERE to_status = 'creating' AND (cause = 'placed' OR from_status IS NULL
                                                  OR kind = 'sandbox_moved')
                  AND (term_ended > coalesce(term_started, 0) OR went_stale > coalesce(went_fresh, 0))
    UNION ALL
    SELECT 'reservations_match_rows', format('the reservations of %s differ from its rows', id)
    FROM reserved
    WHERE (cpu_reserved, memory_mb_reserved, disk_mb_reserved, net_slots_reserved, resources_used)
          <> (cpu, memory_mb, disk_mb, net_slots, wanted)
    UNION ALL
    SELECT 'no_host_overbooked', format('%s has more reserved than it offers', id)
    FROM reserved AS a
    -- Only a placement made since the offer last shrank had to fit in the present one.
    WHERE NOT adopted AND EXISTS (
        SELECT FROM sandboxes AS s
        WHERE s.owner_agent_id = a.id AND NOT has_ended(s.status) AND s.placed_at > a.shrank_at
          AND (a.cpu > cpu_total OR a.memory_mb > memory_mb_total OR net_slots > net_slots_total
               OR EXISTS (SELECT FROM jsonb_object_keys(s.resources) AS name
                          WHERE (wanted -> name)::numeric
                                > coalesce((a.resources -> name)::numeric, 0))))
    UNION ALL
    SELECT 'no_host_overbooked', format('%s has more disk reserved than it offers', id)
    FROM reserved AS a
    WHERE NOT adopted AND a.disk_mb > disk_mb_total AND EXISTS (
        SELECT FROM sandboxes AS s
        WHERE s.owner_agent_id = a.id AND NOT has_ended(s.status) AND s.disk_mb IS NOT NULL
          AND s.placed_at > a.disk_shrank_at)
    UNION ALL
    SELECT 'reservations_match_rows', format('the account of project %s differs from its rows', project)
    FROM project_use AS u FULL JOIN project_rows AS r USING (project)
    WHERE (u.cpu, u.memory_mb, u.disk_mb, u.resources, u.sandboxes, u.queued) IS DISTINCT FROM
          (coalesce(r.cpu, 0), coalesce(r.memory_mb, 0), coalesce(r.disk_mb, 0),
           coalesce(r.resources, '{}'), coalesce(r.sandboxes, 0), coalesce(r.queued, 0))
    UNION ALL
    SELECT 'no_project_over_quota', format('project %s has more than its quota', p.name)
    FROM projects AS p JOIN project_rows AS r ON r.project = p.name
    -- Only what was admitted since the limits were set had to fit in them. An adoption need not.
    WHERE NOT r.adopted AND EXISTS (
        SELECT FROM sandboxes AS s
        WHERE s.project = p.name AND NOT has_ended(s.status)
          AND coalesce(s.dequeued_at, s.created_at) > p.updated_at
          AND CASE WHEN s.status = 'queued' THEN r.queued > p.queued
                   ELSE NOT is_within_quota(p, r.cpu, r.memory_mb,
                                            CASE WHEN s.disk_mb IS NOT NULL THEN r.disk_mb END,
                                            r.sandboxes, r.resources, s.resources) END)
    UNION ALL
    SELECT 'members_kept_apart', format('%s share the %s %s', string_agg(s.id, ', ' ORDER BY s.id),
                                        s.spread, m.placed_in)
    FROM group_members AS m JOIN sandboxes AS s ON s.id = m.sandbox_id
    JOIN agents AS a ON a.id = s.owner_agent_id
    -- A host's new region or label moves nothing, and an adoption is not held to a spread.
    WHERE NOT s.adopted AND m.placed_in = place_of(a, s.spread)
    GROUP BY s.project, s.group_name, s.spread, m.placed_in HAVING count(*) > 1
    UNION ALL
    SELECT 'reservations_match_rows', format('the membership of %s differs from its row',
                                             coalesce(s.id, m.sandbox_id))
    FROM (SELECT * FROM sandboxes WHERE NOT has_ended(status) AND group_name IS NOT NULL) AS s
    FULL JOIN group_members AS m ON m.sandbox_id = s.id
    WHERE (s.project, s.group_name, s.owner_agent_id) IS DISTINCT FROM (m.project, m.group_name, m.agent_id)
    UNION ALL
    SELECT 'queued_placed_once', format('%s was placed from the queue when it was %s', sandbox_id,
                                        coalesce(last_to_status, from_status))
    FROM change WHERE cause = 'placed' AND from_status IS NOT NULL
                  AND (from_status <> 'queued' OR last_to_status <> 'queued')
    UNION ALL
    SELECT 'legal_transitions', format('%s went from %s to %s', sandbox_id,
                                       coalesce(last_to_status, from_status), to_status)
    FROM change AS c
    WHERE from_status IS NOT NULL
      AND (from_status <> last_to_status OR NOT EXISTS (
          SELECT FROM transitions AS t
          WHERE (t.from_status, t.to_status) = (c.from_status, c.to_status)
            AND (t.made_by <> 'adoption' OR c.cause = 'adopted')))
    UNION ALL
    SELECT 'keep_never_copied', format('%s was placed again after it had been claimed', sandbox_id)
    FROM change AS c JOIN sandboxes AS s ON s.id = c.sandbox_id AND s.created_at <= c.at
    WHERE kind = 'sandbox_moved' AND from_status <> 'creating' AND c.cause <> 'adopted'
      AND s.on_host_loss = 'keep'
    UNION ALL
    SELECT 'replaced_only_after_reclaim', format('%s left %s, which had not been reclaimed',
                                                 sandbox_id, detail ->> 'from_agent_id')
    FROM change AS c
    WHERE kind = 'sandbox_moved' AND from_status <> 'creating' AND cause NOT IN ('adopted', 'drain')
      AND last_recorded IS NOT NULL
      AND NOT EXISTS (
          SELECT FROM history AS h
          WHERE h.agent_id = c.detail ->> 'from_agent_id'
            AND h.kind IN ('host_reclaimed', 'confirm_dead', 'holder_changed')
            AND h.recorded < c.recorded
            AND (h.recorded > c.last_recorded OR c.from_status = 'lost'))
      AND (from_status <> 'lost' OR (SELECT pruned_id = 0 FROM event_numbering))
    UNION ALL
    -- A copy is given up when its row moves, or stops waiting for it. The word must be about the holder
    -- that last wrote for that copy, and after exactly one change of holder it is about another.
    SELECT 'confirmed_only_on_word', format('%s was given up on %s with no word that it had stopped',
                                            c.sandbox_id, heard.agent_id)
    FROM change AS c
    JOIN sandboxes AS s ON s.id = c.sandbox_id AND s.created_at <= c.at AND s.replace_when = 'confirmed',
    LATERAL (SELECT e.agent_id, e.recorded, e.detail ->> 'to' AS to_status FROM events AS e
             WHERE e.sandbox_id = c.sandbox_id AND e.id IS NOT NULL AND e.recorded < c.recorded
               AND e.kind = 'sandbox_status'
               AND (e.cause IN ('host', 'adopted') OR e.detail @> '{"from": "stopping", "to": "lost"}')
             ORDER BY e.recorded DESC LIMIT 1) AS heard
    WHERE ((c.kind = 'sandbox_moved' AND c.from_status <> 'creating')
           OR ((c.from_status, c.to_status) = ('stopping', 'lost') AND c.cause NOT IN ('host', 'operator')))
      AND c.id IS NOT NULL AND heard.to_status <> 'lost'
      AND NOT EXISTS (
          SELECT FROM events AS w
          WHERE w.agent_id = heard.agent_id AND w.id IS NOT NULL AND w.kind = 'confirm_dead'
            AND w.recorded BETWEEN heard.recorded AND c.recorded
            AND (SELECT count(*) <> 1 FROM events AS e
                 WHERE e.agent_id = w.agent_id AND e.id IS NOT NULL AND e.kind = 'holder_changed'
                   AND e.recorded BETWEEN heard.recorded AND w.recorded))
    UNION ALL
    SELECT 'generations_rise', format('%s went back to generation %s', sandbox_id, lease_gen)
    FROM change WHERE lease_gen < last_lease_gen
    UNION ALL
    SELECT 'generations_rise', format('%s began a term at %s, issued before', agent_id, lease_gen)
    FROM history WHERE kind = 'term_started' AND lease_gen <= issued
    UNION ALL
    SELECT 'generations_were_issued', format('%s has a generation that %s was never given', s.id,
                                             s.owner_agent_id)
    FROM sandboxes AS s LEFT JOIN agent_leases AS l ON l.agent_id = s.owner_agent_id
    WHERE NOT has_ended(s.status) AND s.status <> 'queued'
      AND (s.lease_gen > coalesce(l.lease_gen, -1) OR s.fencing_token > s.lease_gen)
), checked AS (
    SELECT c.name, c.promise, count(v.name) AS violations,
           coalesce((array_agg(v.example) FILTER (WHERE v.name IS NOT NULL))[:5], '{}') AS examples
    FROM (VALUES ('writes_under_a_lease', 1), ('writes_by_the_owner', 1),
                 ('placed_on_eligible_hosts', 2), ('reservations_match_rows', 2),
                 ('no_host_overbooked', 2), ('no_project_over_quota', 2), ('queued_placed_once', 4),
                 ('members_kept_apart', 2),
                 ('legal_transitions', 4), ('keep_never_copied', 4),
                 ('restarts_under_a_lease', 5),
                 ('confirmed_only_on_word', 5),
                 ('replaced_only_after_reclaim', 5), ('generations_rise', 6),
                 ('generations_were_issued', 6)) AS c (name, promise)
    LEFT JOIN violation AS v USING (name)
    GROUP BY c.name, c.promise
)
SELECT '', NULL, json_build_object('ok', sum(violations) = 0,
                                   'checks', json_agg(checked ORDER BY promise, name))
FROM checked
