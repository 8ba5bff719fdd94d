-- The fleet's timers, the longer stale threshold that a change has left in force, if any, and the
-- live controllers whose flags disagree.
SELECT '', NULL, jsonb_strip_nulls(timers_now() || jsonb_build_object(
    'set_by', t.set_by,
    'tick_ms', tick_ms_of(t.renew_interval_ms),
    'detection_window_ms', t.lease_ttl_ms + tick_ms_of(t.renew_interval_ms),
    'held', (SELECT jsonb_build_object('stale_after_ms', max(f.stale_after_ms),
                                       'remaining_ms', max(f.until_ms) - fleet_clock_ms())
             FROM former_timers AS f
             WHERE f.until_ms >= fleet_clock_ms() AND f.stale_after_ms > t.stale_after_ms
             HAVING count(*) > 0),
    'disagreeing', (SELECT coalesce(jsonb_agg(
                        c.flags || jsonb_build_object('controller', c.name, 'version', c.version)
                        ORDER BY c.live_since), '[]')
                    FROM controllers AS c WHERE is_at_work(c) AND disagrees(c))))
FROM timers AS t WHERE t.only_row
