-- What was reserved in a period, by project and perhaps by the value of one metadata key; as JSON, or
-- as CSV. 'too_many_rows' says that the answer would be longer than a reply may be.
WITH totals AS MATERIALIZED (
    SELECT u.project, u.metadata ->> ($1 -> 0 ->> 'by') AS value, count(*) AS copies,
           trim_scale(sum(cpu_seconds)) AS cpu_seconds,
           trim_scale(sum(memory_mb_seconds)) AS memory_mb_seconds,
           trim_scale(sum(lost_cpu_seconds)) AS lost_cpu_seconds,
           trim_scale(sum(lost_memory_mb_seconds)) AS lost_memory_mb_seconds
    FROM usage_between(coalesce(($1 -> 0 ->> 'from')::timestamptz, '-infinity'),
                       coalesce(($1 -> 0 ->> 'to')::timestamptz, 'infinity')) AS u
    WHERE may_see_project($1 -> 0 ->> 'project', ($1 -> 0 ->> 'all_projects')::boolean, u.project)
    GROUP BY 1, 2 ORDER BY 1, 2 LIMIT 20001
)
SELECT '', CASE WHEN count(*) > 20000 THEN 'too_many_rows' END, CASE
    WHEN count(*) > 20000 THEN NULL
    WHEN $1 -> 0 ->> 'format' = 'csv' THEN concat(
        'project,', CASE WHEN $1 -> 0 ->> 'by' IS NOT NULL THEN csv_cell($1 -> 0 ->> 'by') || ',' END,
        E'copies,cpu_seconds,memory_mb_seconds,lost_cpu_seconds,lost_memory_mb_seconds\r\n',
        string_agg(concat_ws(
            ',', csv_cell(project), CASE WHEN $1 -> 0 ->> 'by' IS NOT NULL THEN csv_cell(value) END,
            copies, cpu_seconds, memory_mb_seconds, lost_cpu_seconds, lost_memory_mb_seconds)
            || E'\r\n', '' ORDER BY project, value))
    ELSE json_strip_nulls(json_build_object(
        'from', ($1 -> 0 ->> 'from')::timestamptz,
        'to', least(($1 -> 0 ->> 'to')::timestamptz, statement_timestamp()), 'by', $1 -> 0 ->> 'by',
        'items', coalesce(json_agg(totals ORDER BY project, value), '[]')))::text END
FROM totals
