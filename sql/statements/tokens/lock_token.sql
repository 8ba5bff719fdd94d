-- Locks a token's row. The commit then waits for any synchronous replica even if the token turns out
-- to be revoked already, by a commit that the replica has not confirmed. Answers nothing.
SELECT NULL FROM tokens WHERE name = $1 -> 0 ->> 'name' FOR NO KEY UPDATE
