-- As wait_leases.sql, for the rows in sandboxes.
SELECT NULL FROM sandboxes
WHERE id = ANY ($4)
ORDER BY id FOR NO KEY UPDATE
