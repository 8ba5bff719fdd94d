-- Opens every transaction: marks it as the controller's, passes its view of the timers, and bounds
-- its waits. Statements decide by timing(), which reads the fleet's own.
-- All of it is local to the transaction, so that nothing leaks through PgBouncer. Batches look rows
-- up by key, so their plans are pinned to index lookups and do not depend on statistics.
--
-- Whatever the server or the role has set, the commit waits for the disk and for any synchronous
-- standby, and the warning that such a wait was cancelled reaches us. The advisory lock excludes
-- nobody: it is the mark by which end_abandoned.sql knows our transactions. A report can run for
-- minutes, so the server is to notice if we hang up on one.
SELECT pg_backend_pid(),
       pg_try_advisory_xact_lock_shared(7420, 0),
       set_config('tenure.controller', 'on', true),
       set_config('tenure.logic_version', r.logic_version, true),
       set_config('tenure.lane', r.lane, true),
       CASE r.lane WHEN 'reports' THEN set_config('client_connection_check_interval', '250ms', true) END,
       set_config('tenure.renew_interval_ms', r.renew_interval_ms, true),
       set_config('tenure.lease_ttl_ms', r.lease_ttl_ms, true),
       set_config('tenure.stale_after_ms', r.stale_after_ms, true),
       set_config('tenure.tick_ms', r.tick_ms, true),
       set_config('tenure.claim_timeout_ms', r.claim_timeout_ms, true),
       set_config('statement_timeout', r.deadline_ms, true),
       set_config('lock_timeout', '100ms', true),
       set_config('synchronous_commit',
                  CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply'
                       ELSE 'on' END, true),
       set_config('client_min_messages', 'warning', true),
       set_config('TimeZone', 'UTC', true),
       set_config('jit', 'off', true),
       set_config('max_parallel_workers_per_gather', '0', true),
       set_config('enable_seqscan', r.scans, true),
       set_config('enable_bitmapscan', r.scans, true),
       set_config('enable_hashjoin', r.scans, true),
       set_config('enable_mergejoin', r.scans, true),
       set_config('plan_cache_mode',
                  CASE r.scans WHEN 'true' THEN 'auto' ELSE 'force_generic_plan' END, true)
FROM json_to_record($1) AS r (renew_interval_ms text, lease_ttl_ms text, stale_after_ms text,
                              tick_ms text, claim_timeout_ms text, deadline_ms text, scans text,
                              logic_version text, lane text)
