-- The rows of agents that the last read could not see. Amounts of CPU are in thousandths. The last
-- column counts the host's members of each group, and is NULL if that read saw them as they are.
SELECT id, epoch_ms(heartbeat_at), draining, stale_noted, epoch_ms(penalised_until),
       (cpu_total * 1000)::bigint, (cpu_used * 1000)::bigint, memory_mb_total, memory_mb_used,
       disk_mb_total, disk_mb_reserved + disk_mb_unaccounted,
       net_slots_total, net_slots_used, net_slots_reserved, stream_memory, can_freeze,
       (cpu_unaccounted * 1000)::bigint, memory_mb_unaccounted, disk_mb_unaccounted,
       concat('[', coalesce(to_json(region), 'null'), ',', labels, ',', artifacts, ',', resources,
              ',', resources_used, ',', coalesce(to_json(cannot_start), 'null'), ',',
              coalesce(template_faults, '{}'), ',', coalesce(features, '[]'), ']'),
       CASE WHEN members_xid IS NULL
                THEN CASE WHEN (SELECT current_setting('tenure.since') = '1:1:') THEN '{}' END
            WHEN NOT pg_visible_in_snapshot(members_xid,
                                            (SELECT current_setting('tenure.since')::pg_snapshot))
                THEN (SELECT coalesce(json_object_agg(project || '/' || group_name, count), '{}')::text
                      FROM (SELECT project, group_name, count(*) FROM group_members
                            WHERE agent_id = agents.id GROUP BY 1, 2) AS here) END
FROM agents
WHERE NOT pg_visible_in_snapshot(changed_xid, (SELECT current_setting('tenure.since')::pg_snapshot))
