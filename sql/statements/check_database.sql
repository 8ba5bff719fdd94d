-- What `tenured --check` asks of the server, whether or not the schema is there. It changes nothing.
SELECT '', NULL, json_build_object(
    'server_version', current_setting('server_version_num')::integer / 10000,
    'encoding', current_setting('server_encoding'),
    'fsync', current_setting('fsync')::boolean,
    'may_create', coalesce(has_schema_privilege(current_schema(), 'CREATE'), false),
    'has_schema', to_regclass('schema_migrations') IS NOT NULL,
    'has_token_table', to_regclass('tokens') IS NOT NULL)
