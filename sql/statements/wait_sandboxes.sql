-- As wait_leases.sql, for the rows in sandboxes.
SELECT NULL FROM sandboxes
WHERE id = ANY (ARRAY(SELECT r.id FROM json_to_recordset($1) AS r (id text)))
ORDER BY id FOR NO KEY UPDATE
