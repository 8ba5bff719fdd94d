-- Whose token has this hash. No row means that it is unknown or revoked.
SELECT t.hash, NULL, token_document(t)
FROM json_to_recordset($1) AS r (hash text)
JOIN tokens AS t USING (hash)
WHERE t.revoked_at IS NULL
