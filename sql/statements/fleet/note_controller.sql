-- Records that this controller is at work. It is a real write in every tick, even one that finds the
-- fleet's row in use, so a tick that commits proves that the database takes writes. If our last tick
-- is still open on the server, this answers why.
WITH turn AS MATERIALIZED (
    SELECT r.*, pg_try_advisory_xact_lock(7421, hashtext(r.controller)) AS is_free
    FROM json_to_recordset($1) AS r (controller text, version text, flags jsonb)
), noted AS MATERIALIZED (
    SELECT note_controller(controller, version, flags) FROM turn WHERE is_free
)
SELECT '', CASE WHEN EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep')
                THEN 'no_standby' ELSE 'row_locked' END, NULL
WHERE NOT EXISTS (SELECT FROM noted)
