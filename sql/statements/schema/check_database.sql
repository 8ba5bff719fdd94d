-- What `tenured --check` asks of the server, whether or not the schema is there. It changes nothing.
SELECT '', NULL, json_build_object(
    'server_version', current_setting('server_version'),
    'fsync', current_setting('fsync')::boolean,
    'has_token_table', to_regclass('tokens') IS NOT NULL)
