-- The accounts of what sandboxes have reserved on each host. Triggers keep them, so they stay true
-- whoever writes. No trigger locks a lease row.

-- Custom resources are objects of amounts, such as {"gpu": 2}. This is PL/pgSQL so that its plan is
-- kept. In SQL it would be planned again by each statement that calls it, once for every project.
CREATE OR REPLACE FUNCTION add_resources(a jsonb, b jsonb)
RETURNS jsonb IMMUTABLE STRICT LANGUAGE plpgsql AS $$
BEGIN
    IF a = '{}' AND b = '{}' THEN
        RETURN a;
    END IF;
    RETURN (SELECT coalesce(jsonb_object_agg(key, amount), '{}')
            FROM (SELECT key, trim_scale(sum(value::numeric)) AS amount
                  FROM (SELECT * FROM jsonb_each(a) UNION ALL SELECT * FROM jsonb_each(b)) AS parts
                  GROUP BY key) AS sums
            WHERE amount <> 0);
END $$;

CREATE OR REPLACE FUNCTION negate_resources(a jsonb)
RETURNS jsonb IMMUTABLE STRICT LANGUAGE sql AS $$
    SELECT (SELECT jsonb_object_agg(key, -value::numeric) FROM jsonb_each(a))
$$;

CREATE OR REPLACE AGGREGATE sum_resources(jsonb) (SFUNC = add_resources, STYPE = jsonb);

CREATE OR REPLACE FUNCTION resources_fit(wanted jsonb, used jsonb, total jsonb)
RETURNS boolean IMMUTABLE
RETURN NOT EXISTS (SELECT FROM jsonb_each(wanted)
                   WHERE value::numeric + coalesce((used -> key)::numeric, 0)
                         > coalesce((total -> key)::numeric, 0));

-- A sandbox reserves its size and one network slot on its owner until it ends.
CREATE OR REPLACE FUNCTION reserve_inserted() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    UPDATE agents AS a
    SET cpu_reserved = a.cpu_reserved + d.cpu,
        memory_mb_reserved = a.memory_mb_reserved + d.memory_mb,
        disk_mb_reserved = a.disk_mb_reserved + d.disk_mb,
        net_slots_reserved = a.net_slots_reserved + d.net_slots,
        resources_used = coalesce(add_resources(a.resources_used, d.resources), a.resources_used),
        changed_xid = pg_current_xact_id()
    FROM (SELECT owner_agent_id, sum(cpu) AS cpu, sum(memory_mb) AS memory_mb,
                 coalesce(sum(disk_mb), 0) AS disk_mb,
                 count(*) AS net_slots, sum_resources(resources) AS resources
          FROM new_rows WHERE NOT has_ended(status) GROUP BY owner_agent_id) AS d
    WHERE a.id = d.owner_agent_id;

    INSERT INTO events (kind, agent_id, sandbox_id, project, lease_gen, cause, actor, detail)
    SELECT 'sandbox_status', owner_agent_id, id, project, lease_gen, coalesce(cause, 'sql'), actor,
           jsonb_strip_nulls(jsonb_build_object(
               'to', status, 'fencing_token', CASE cause WHEN 'adopted' THEN fencing_token END))
    FROM new_rows;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER reserve_inserted AFTER INSERT ON sandboxes
REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION reserve_inserted();

CREATE OR REPLACE FUNCTION reserve_updated() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    UPDATE agents AS a
    SET cpu_reserved = a.cpu_reserved + d.cpu,
        memory_mb_reserved = a.memory_mb_reserved + d.memory_mb,
        disk_mb_reserved = a.disk_mb_reserved + d.disk_mb,
        net_slots_reserved = a.net_slots_reserved + d.net_slots,
        resources_used = coalesce(add_resources(a.resources_used, d.resources), a.resources_used),
        changed_xid = pg_current_xact_id()
    FROM (SELECT owner_agent_id, sum(cpu) AS cpu, sum(memory_mb) AS memory_mb,
                 coalesce(sum(disk_mb), 0) AS disk_mb,
                 sum(net_slots) AS net_slots, sum_resources(resources) AS resources
          FROM (SELECT owner_agent_id, cpu, memory_mb, disk_mb, 1 AS net_slots, resources
                FROM new_rows WHERE NOT has_ended(status)
                UNION ALL
                SELECT owner_agent_id, -cpu, -memory_mb, -disk_mb, -1, negate_resources(resources)
                FROM old_rows WHERE NOT has_ended(status)) AS changes
          GROUP BY owner_agent_id) AS d
    WHERE a.id = d.owner_agent_id
      AND (d.net_slots <> 0 OR d.cpu <> 0 OR d.memory_mb <> 0 OR d.disk_mb <> 0
           OR d.resources <> '{}');
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER reserve_updated AFTER UPDATE ON sandboxes
REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
FOR EACH STATEMENT EXECUTE FUNCTION reserve_updated();
