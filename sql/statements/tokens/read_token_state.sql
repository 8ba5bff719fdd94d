-- Whether tokens are in force, how many will soon expire, and how many are revoked and have expired. If
-- those are not the counts that the caller knows, also the hashes of the tokens that ended last. They
-- are not added up, since a clock that steps back lowers the second.
--
-- "Soon" is the last quarter of a token's life, and 14 days at most. A token that was made to last
-- under a day is meant to run out.
SELECT '', NULL, json_build_object(
    'required', EXISTS (SELECT FROM tokens),
    'expiring', (SELECT count(*) FROM tokens
                 WHERE revoked_at IS NULL AND expires_at > statement_timestamp()
                   AND expires_at < statement_timestamp() + interval '14 days'
                   AND expires_at - created_at >= interval '1 day'
                   AND expires_at < statement_timestamp() + (expires_at - created_at) / 4),
    'revoked', ended.revoked, 'expired', ended.expired,
    'hashes', CASE WHEN ended.revoked <> ($1 -> 0 ->> 'revoked')::bigint
                     OR ended.expired <> ($1 -> 0 ->> 'expired')::bigint THEN ARRAY(
        (SELECT hash FROM tokens WHERE revoked_at IS NOT NULL ORDER BY revoked_at DESC, hash LIMIT 1000)
        UNION ALL
        (SELECT hash FROM tokens WHERE revoked_at IS NULL AND expires_at <= statement_timestamp()
         ORDER BY expires_at DESC, hash LIMIT 1000)) END)
FROM (SELECT (SELECT count(*) FROM tokens WHERE revoked_at IS NOT NULL),
             (SELECT count(*) FROM tokens WHERE revoked_at IS NULL AND expires_at <= statement_timestamp())
      OFFSET 0) AS ended (revoked, expired)
