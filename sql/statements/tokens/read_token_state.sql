-- Whether tokens are in force and how many are revoked. If that is not the number that the caller
-- knows, also the hashes of those revoked last.
SELECT '', NULL, json_build_object(
    'required', EXISTS (SELECT FROM tokens),
    'revocations', revoked.count,
    'hashes', ARRAY(SELECT hash FROM tokens
                    WHERE revoked_at IS NOT NULL
                      AND revoked.count <> ($1 -> 0 ->> 'revocations')::bigint
                    ORDER BY revoked_at DESC LIMIT 1000))
FROM (SELECT count(*) FROM tokens WHERE revoked_at IS NOT NULL) AS revoked
