-- Ends the transactions of controllers that have gone silent halfway through one. Such a backend
-- waits on its socket with its locks taken, and before PostgreSQL 17 no timeout of the server's
-- covers that. One that is working, or waiting for a lock or a standby, is left alone. One that has
-- locked no row may be sending or receiving a file, which is allowed a minute.
--
-- A controller's transaction is known by the advisory lock that begin.sql takes, or, for Tenure
-- 0.1.0, by its name. Answers with a notice for each one ended.
WITH abandoned AS MATERIALIZED (
    SELECT a.pid FROM pg_stat_activity AS a, json_to_recordset($1) AS r (silent_ms bigint)
    WHERE a.datname = current_database() AND a.usename = session_user
      AND a.xact_start IS NOT NULL AND a.wait_event IN ('ClientRead', 'ClientWrite')
      AND a.query_start < statement_timestamp() - CASE
          WHEN a.backend_xid IS NULL THEN '65 seconds' ELSE r.silent_ms * interval '1 millisecond' END
      AND (a.application_name = 'tenured' OR a.pid IN (
          SELECT pid FROM pg_locks
          WHERE locktype = 'advisory' AND (classid, objid, objsubid) = (7420, 0, 2)))
)
SELECT NULL, 'abandoned', NULL FROM abandoned WHERE pg_terminate_backend(pid)
