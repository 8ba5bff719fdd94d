-- Advances the fleet clock to the value that this controller has measured, by three ticks at most,
-- unless the brake is on; and applies the brake's count. A step that was measured with a longer tick
-- than the fleet now has adds nothing. No row means that the row is in use.
WITH old AS MATERIALIZED (
    SELECT * FROM fleet WHERE only_row FOR NO KEY UPDATE SKIP LOCKED
), step AS MATERIALIZED (
    SELECT r.*, old.brake_engaged AS was_engaged, old.ticked_by AS last_ticked_by,
           CASE WHEN old.brake_mode = 'auto' AND r.tripped AND r.brake_expired THEN 'release'
                WHEN old.brake_mode = 'release' AND old.brake_rearms AND NOT r.tripped THEN 'auto'
                ELSE old.brake_mode END AS mode
    FROM old, json_to_recordset($1) AS r (controller text, clock_ms bigint, braked_ms bigint,
                                          tripped boolean, brake_expired boolean, counted bigint,
                                          silent bigint, tick_ms bigint)
), stepped AS (
    UPDATE fleet AS f
    SET clock_ms = CASE WHEN s.mode = 'hold' OR (s.mode = 'auto' AND s.tripped) THEN f.clock_ms
                        WHEN s.tick_ms > tick_ms_of(
                            (extract(epoch FROM f.renew_interval) * 1000)::bigint) THEN f.clock_ms
                        ELSE greatest(f.clock_ms,
                                      least(s.clock_ms, f.clock_ms + 3 * timing_ms('tick'))) END,
        braked_ms = CASE WHEN s.mode = 'auto' AND s.tripped THEN greatest(f.braked_ms, s.braked_ms)
                         ELSE 0 END,
        brake_mode = s.mode, brake_tripped = s.tripped,
        brake_rearms = s.mode = 'release' AND (f.brake_rearms OR s.tripped),
        ticked_by = s.controller, renew_interval = timing('renew_interval'),
        lease_ttl = timing('lease_ttl'), stale_after = timing('stale_after')
    FROM step AS s
    WHERE f.only_row
    RETURNING f.clock_ms, f.braked_ms, f.brake_engaged, s.was_engaged, s.last_ticked_by, s.tripped,
              s.counted, s.silent
), recorded AS (
    INSERT INTO events (kind, cause, detail)
    SELECT 'brake', CASE WHEN brake_engaged THEN 'hosts_silent' WHEN tripped THEN 'brake_max'
                         ELSE 'hosts_returned' END,
           jsonb_build_object('engaged', brake_engaged, 'counted', counted, 'silent', silent)
    FROM stepped WHERE brake_engaged <> was_engaged
)
SELECT '', NULL, to_json(stepped) FROM stepped
