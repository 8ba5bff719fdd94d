-- Whose token has this hash, and how long it has left. Answers 'token_expired' or 'host_forgotten' for
-- one that has ended so. No row means that it is unknown or was revoked.
SELECT t.hash, CASE WHEN t.lapsed THEN 'host_forgotten' WHEN NOT is_valid(t) THEN 'token_expired' END,
       CASE WHEN is_valid(t) THEN token_document(t)::jsonb || jsonb_build_object(
           'left_ms', epoch_ms(t.expires_at) - epoch_ms(statement_timestamp())) END
FROM json_to_recordset($1) AS r (hash text)
JOIN tokens AS t USING (hash)
WHERE t.revoked_at IS NULL OR t.lapsed
