-- Hands the built-in migrations to migrate.sql, which as a DO block takes no parameter.
SELECT NULL WHERE set_config('tenure.migrations', $1::text, true) IS NULL
