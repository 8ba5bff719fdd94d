-- An operator's change of the timers; those that are left out stay. Answers 'bad_timers', with the
-- set that it would have come to, if that cannot work. Older controllers would go on counting silent
-- hosts by their flags, so it bars them.
WITH request AS MATERIALIZED (
    SELECT r.actor, r.reason, timers_now() || jsonb_strip_nulls(jsonb_build_object(
        'renew_interval_ms', r.renew_interval_ms, 'lease_ttl_ms', r.lease_ttl_ms,
        'stale_after_ms', r.stale_after_ms, 'reclaim_grace_ms', r.reclaim_grace_ms)) AS wanted
    FROM json_to_recordset($1) AS r (renew_interval_ms bigint, lease_ttl_ms bigint,
                                     stale_after_ms bigint, reclaim_grace_ms bigint, actor text,
                                     reason text)
), changed AS MATERIALIZED (
    SELECT require_logic_version(20, 'tenure timing'), change_timers(wanted, 'operator', actor, reason)
    FROM request WHERE timers_work_together(wanted)
)
SELECT '', CASE WHEN NOT EXISTS (SELECT FROM changed) THEN 'bad_timers' END, wanted FROM request
