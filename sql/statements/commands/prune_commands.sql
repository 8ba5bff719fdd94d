-- Removes commands that a controller left behind by dying. Answers nothing.
DELETE FROM commands
WHERE id = ANY (ARRAY(
    SELECT id FROM commands
    WHERE CASE WHEN claim_gen IS NULL THEN claim_by ELSE expires_at END
          < statement_timestamp() - interval '1 minute'
    LIMIT 100 FOR UPDATE SKIP LOCKED))
