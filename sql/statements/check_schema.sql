-- The schema's version, for `tenured --check`.
SELECT '', NULL, json_build_object('schema_version', max(version)) FROM schema_migrations
