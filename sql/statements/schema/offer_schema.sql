-- Hands the built-in schema to the next two statements, which as DO blocks take no parameter.
SELECT NULL FROM json_to_recordset($1) AS r (migrations json, logic json, logic_version integer,
                                             rehearse boolean)
WHERE set_config('tenure.schema', to_json(r)::text, true) IS NULL
