-- Answers with a notice of the timers by which this transaction has judged.
SELECT NULL, 'timers', format(
    '{"renew_interval_ms":%s,"lease_ttl_ms":%s,"stale_after_ms":%s,"reclaim_grace_ms":%s}',
    timing_ms('renew_interval'), timing_ms('lease_ttl'), timing_ms('stale_after'),
    timing_ms('reclaim_grace'))
