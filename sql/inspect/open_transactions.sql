-- Transactions that have been open for over a second. One that holds a host's row keeps that host
-- from renewing.
SELECT pid, usename, application_name, now() - xact_start AS open_for, state, left(query, 80) AS query
FROM pg_stat_activity
WHERE datname = current_database() AND xact_start < now() - interval '1 second'
ORDER BY xact_start;
