-- All that a restore puts back as it was without a word, and all that it leaves to sort out. The database
-- cannot know what changed after the dump, so this says what stands now, for an operator to compare.
WITH found (name, example) AS (
    SELECT 'tokens', format('%s (%s)', name, concat_ws(' ', role, agent_id, project))
    FROM tokens AS t WHERE is_valid(t)
    UNION ALL
    SELECT 'holds', format('%s: %s', agent_id, concat_ws(', ', name, CASE WHEN move THEN 'moves' END,
                                                         'deadline ' || deadline))
    FROM drain_holds
    UNION ALL
    SELECT 'fences', agent_id FROM agent_leases WHERE barred
    UNION ALL
    SELECT 'fence_targets', format('%s: %s', agent_id, concat_ws(' ', ip, ipport, plug))
    FROM power_fences WHERE ip IS NOT NULL OR plug IS NOT NULL
    UNION ALL
    SELECT 'quotas', format('%s: %s', name, jsonb_strip_nulls(to_jsonb(p)) - 'name' - 'updated_at')
    FROM projects AS p
    UNION ALL
    SELECT 'templates', format('%s: %s', name, jsonb_strip_nulls(to_jsonb(t)) - 'name') FROM templates AS t
    UNION ALL
    SELECT 'timers', (to_jsonb(t) - 'only_row')::text FROM timers AS t
    UNION ALL
    SELECT kind, format('%s (%s)', id, project)
    FROM sandboxes AS s, LATERAL (VALUES
        ('unstarted', status IN ('queued', 'creating')),
        ('replaceable', on_host_loss = 'replace' AND status IN ('starting', 'running', 'paused', 'lost')
                        AND (SELECT is_live(l) AND l.holder = s.holder FROM agent_leases AS l
                             WHERE l.agent_id = s.owner_agent_id) IS NOT TRUE),
        ('lifetimes', ttl_seconds IS NOT NULL AND NOT persistent AND started_at IS NOT NULL)
    ) AS kinds (kind, applies)
    WHERE NOT has_ended(status) AND applies
    UNION ALL
    SELECT 'absent_hosts', agent_id FROM agent_leases AS l WHERE NOT is_live(l) AND NOT barred
    UNION ALL
    SELECT 'refused_hosts', agent_id FROM hosts_being_refused()
    UNION ALL
    SELECT 'orphans', format('%s on %s', sandbox_id, agent_id) FROM orphans WHERE NOT stop_requested
    UNION ALL
    SELECT 'brake', brake_mode FROM fleet WHERE brake_mode <> 'auto'
), checked AS (
    SELECT c.place, json_build_object(
        'name', c.name, 'advice', c.advice, 'count', count(f.name),
        'examples', coalesce((array_agg(f.example ORDER BY f.example)
                              FILTER (WHERE f.name IS NOT NULL))[:20], '{}')) AS document
    FROM (VALUES
        (1, 'tokens', 'Any that was revoked since the dump works again, and any made since does not.'),
        (2, 'holds', 'Lift the drains that were lifted since the dump, and repeat those made since.'),
        (3, 'fences', 'Unfence the hosts that were let back since the dump, and fence again any barred since.'),
        (4, 'fence_targets', 'Correct any that has changed, or the wrong machine may be switched off.'),
        (5, 'quotas', 'Repeat the changes made since the dump.'),
        (6, 'templates', 'Repeat the changes to default sizes made since the dump.'),
        (7, 'timers', 'Repeat any change made since the dump, with `tenure timing`.'),
        (8, 'unstarted', 'These will be started. Delete those that have been deleted or have finished since.'),
        (9, 'replaceable', 'These start elsewhere unless their host returns. Delete those deleted since.'),
        (10, 'lifetimes', 'These end when the dump says, even if they were extended since.'),
        (11, 'absent_hosts', 'These have no lease. Wait for them, or forget again those that are gone.'),
        (12, 'refused_hosts', 'These get 401. Give those that are yours a new host token.'),
        (13, 'orphans', 'The dump does not know these copies. Adopt or stop each.'),
        (14, 'brake', 'Set it to auto once all the rest is done.')
    ) AS c (place, name, advice)
    LEFT JOIN found AS f USING (name)
    GROUP BY c.place, c.name, c.advice
)
SELECT '', NULL, json_build_object('checks', json_agg(document ORDER BY place)) FROM checked
