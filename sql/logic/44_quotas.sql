-- What each project has reserved, and whether it may have more. The controller judges from its
-- snapshot by the same rule, in src/core/project.c; this is the check in the transaction that places.

-- A project's account is in parts, so that ending a sandbox, which has its host's lease locked, never
-- waits for another transaction. There are as many parts as have ever been written at once.
CREATE OR REPLACE FUNCTION add_to_account(
    owner text, more_cpu numeric, more_memory_mb numeric, more_disk_mb numeric, more_resources jsonb,
    more_sandboxes numeric, more_queued numeric)
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    free_part bigint;
BEGIN
    SELECT part INTO free_part FROM project_accounts WHERE project = owner
    LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED;
    IF FOUND THEN
        UPDATE project_accounts
        SET cpu = cpu + more_cpu, memory_mb = memory_mb + more_memory_mb,
            disk_mb = disk_mb + more_disk_mb,
            resources = coalesce(add_resources(resources, more_resources), resources, more_resources),
            sandboxes = sandboxes + more_sandboxes, queued = queued + more_queued,
            changed_xid = pg_current_xact_id()
        WHERE project = owner AND part = free_part;
    ELSE
        INSERT INTO project_accounts (project, cpu, memory_mb, disk_mb, resources, sandboxes, queued)
        VALUES (owner, more_cpu, more_memory_mb, more_disk_mb, more_resources, more_sandboxes,
                more_queued);
    END IF;
END $$;

-- Controllers read a project again when its account has been written.
CREATE OR REPLACE FUNCTION stamp_project(owner text) RETURNS void LANGUAGE sql AS $$
    SELECT add_to_account(owner, 0, 0, 0, NULL, 0, 0)
$$;

CREATE OR REPLACE FUNCTION account_inserted() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM add_to_account(project, sum(placed * cpu), sum(placed * memory_mb),
                           coalesce(sum(placed * disk_mb), 0),
                           sum_resources(resources) FILTER (WHERE placed = 1),
                           sum(placed), sum(1 - placed))
    FROM (SELECT project, cpu, memory_mb, disk_mb, resources, (status <> 'queued')::integer AS placed
          FROM new_rows WHERE NOT has_ended(status)) AS added
    GROUP BY project;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER account_inserted AFTER INSERT ON sandboxes
REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION account_inserted();

-- A sandbox counts from its first placement to its end, so a replacement keeps its place.
CREATE OR REPLACE FUNCTION account_updated() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM add_to_account(project, cpu, memory_mb, disk_mb, resources, sandboxes, queued)
    FROM (SELECT project, sum(placed * cpu) AS cpu, sum(placed * memory_mb) AS memory_mb,
                 coalesce(sum(placed * disk_mb), 0) AS disk_mb,
                 sum_resources(resources) FILTER (WHERE placed <> 0) AS resources,
                 sum(placed) AS sandboxes, sum(sign - placed) AS queued
          FROM (SELECT project, cpu, memory_mb, disk_mb, resources, 1 AS sign,
                       (status <> 'queued')::integer AS placed
                FROM new_rows WHERE NOT has_ended(status)
                UNION ALL
                SELECT project, cpu, memory_mb, disk_mb, negate_resources(resources), -1,
                       -(status <> 'queued')::integer
                FROM old_rows WHERE NOT has_ended(status)) AS changes
          GROUP BY project) AS d
    WHERE sandboxes <> 0 OR queued <> 0 OR cpu <> 0 OR memory_mb <> 0 OR disk_mb <> 0
       OR resources <> '{}';
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER account_updated AFTER UPDATE ON sandboxes
REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
FOR EACH STATEMENT EXECUTE FUNCTION account_updated();

CREATE OR REPLACE VIEW project_use AS
SELECT project, trim_scale(sum(cpu)) AS cpu, sum(memory_mb) AS memory_mb, sum(disk_mb) AS disk_mb,
       add_resources(coalesce(sum_resources(resources), '{}'), '{}') AS resources,
       sum(sandboxes) AS sandboxes, sum(queued) AS queued
FROM project_accounts GROUP BY project;
COMMENT ON VIEW project_use IS
    'What each project has reserved now, and how many sandboxes it has placed and queued.';

CREATE OR REPLACE FUNCTION has_limits(p projects) RETURNS boolean IMMUTABLE LANGUAGE sql AS $$
    SELECT num_nonnulls(p.cpu, p.memory_mb, p.disk_mb, p.resources, p.sandboxes, p.queued) > 0
$$;

CREATE OR REPLACE FUNCTION resources_within(totals jsonb, limits jsonb, wanted jsonb)
RETURNS boolean IMMUTABLE
RETURN NOT EXISTS (SELECT FROM jsonb_object_keys(wanted) AS name
                   WHERE (totals -> name)::numeric > (limits -> name)::numeric);

-- Whether these totals are within the limits. Pass NULL for what a sandbox adds nothing to, and in
-- `wanted` its own custom resources: a limit that has been lowered holds up only those that use it.
CREATE OR REPLACE FUNCTION is_within_quota(
    p projects, cpu numeric, memory_mb numeric, disk_mb numeric, sandboxes numeric, resources jsonb,
    wanted jsonb) RETURNS boolean IMMUTABLE LANGUAGE sql AS $$
    SELECT (cpu <= p.cpu AND memory_mb <= p.memory_mb AND disk_mb <= p.disk_mb
            AND sandboxes <= p.sandboxes
            AND (wanted IS NULL OR resources_within(resources, p.resources, wanted)))
           IS NOT FALSE
$$;

-- Those of a batch of one project's sandboxes that its quota has no room for, taken in order. They are
-- all to be queued, or else all to be placed. The caller has the project's turn.
CREATE OR REPLACE FUNCTION beyond_quota(
    owner text, to_queue boolean, ids text[], cpus numeric[], memory_mbs bigint[], disk_mbs bigint[],
    wanted jsonb[]) RETURNS text[] STABLE LANGUAGE plpgsql AS $$
DECLARE
    p projects;
    used project_use;
    beyond text[];
BEGIN
    SELECT * INTO p FROM projects WHERE name = owner;
    IF NOT has_limits(p) THEN
        RETURN NULL;
    END IF;
    SELECT * INTO used FROM project_use WHERE project = owner;
    IF to_queue THEN
        RETURN ids[(p.queued - coalesce(used.queued, 0) + 1)::integer:];
    END IF;
    SELECT array_agg(id) INTO beyond
    FROM (SELECT r.id, r.resources, coalesce(used.cpu, 0) + sum(r.cpu) OVER so_far AS cpu,
                 coalesce(used.memory_mb, 0) + sum(r.memory_mb) OVER so_far AS memory_mb,
                 CASE WHEN r.disk_mb IS NOT NULL
                      THEN coalesce(used.disk_mb, 0) + sum(r.disk_mb) OVER so_far END AS disk_mb,
                 coalesce(used.sandboxes, 0) + count(*) OVER so_far AS sandboxes,
                 sum_resources(r.resources) OVER so_far AS all_resources
          FROM unnest(ids, cpus, memory_mbs, disk_mbs, wanted) AS r (id, cpu, memory_mb, disk_mb, resources)
          WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)) AS totals
    WHERE NOT is_within_quota(p, cpu, memory_mb, disk_mb, sandboxes,
                              add_resources(coalesce(used.resources, '{}'), all_resources), resources);
    RETURN beyond;
END $$;

-- Lets one transaction at a time admit sandboxes of a project that has limits; false if its turn did
-- not come soon. It is called before any lease is locked, so no renewal waits with it. The first
-- lock, which all share, makes a change of limits wait for the placements that are under way.
CREATE OR REPLACE FUNCTION lock_quota(owner text) RETURNS boolean
LANGUAGE plpgsql SET lock_timeout = '20ms' AS $$
BEGIN
    IF NOT pg_try_advisory_xact_lock_shared(7421, hashtext(owner)) THEN
        RETURN false;
    END IF;
    IF NOT EXISTS (SELECT FROM projects AS p WHERE p.name = owner AND has_limits(p)) THEN
        RETURN true;
    END IF;
    IF pg_try_advisory_xact_lock(7422, hashtext(owner)) THEN
        RETURN true;
    END IF;
    BEGIN
        PERFORM pg_advisory_xact_lock(7422, hashtext(owner));
        RETURN true;
    EXCEPTION WHEN lock_not_available THEN
        RETURN false;
    END;
END $$;

-- Whether lock_quotas.sql got that for this project.
CREATE OR REPLACE FUNCTION has_quota_lock(owner text) RETURNS boolean STABLE
RETURN (owner = ANY (current_setting('tenure.busy_projects')::text[])) IS NOT TRUE;

CREATE OR REPLACE FUNCTION project_document(owner text) RETURNS json STABLE LANGUAGE sql AS $$
    SELECT json_strip_nulls(json_build_object(
        'name', owner, 'share', coalesce(p.share, 1), 'cpu', p.cpu, 'memory_mb', p.memory_mb,
        'disk_mb', p.disk_mb, 'resources', p.resources, 'sandboxes', p.sandboxes, 'queued', p.queued,
        'used', json_build_object(
            'cpu', coalesce(u.cpu, 0), 'memory_mb', coalesce(u.memory_mb, 0),
            'disk_mb', coalesce(u.disk_mb, 0), 'resources', coalesce(u.resources, '{}'),
            'sandboxes', coalesce(u.sandboxes, 0), 'queued', coalesce(u.queued, 0))))
    FROM (SELECT) AS one
    LEFT JOIN projects AS p ON p.name = owner
    LEFT JOIN project_use AS u ON u.project = owner
$$;
