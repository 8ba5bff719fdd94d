-- What holds whoever writes, psql included: the guards, the accounts of capacity, and the history
-- of sandboxes. No trigger locks a lease row.

CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% on % is refused: %', TG_OP, TG_TABLE_NAME, TG_ARGV[0]
        USING HINT = TG_ARGV[1];
END $$;

CREATE TRIGGER refuse_removal BEFORE DELETE OR TRUNCATE ON sandboxes
FOR EACH STATEMENT WHEN (NOT by_controller()) EXECUTE FUNCTION refuse(
    'a row belongs to its owner, and removing it would not stop the workload on that host',
    'To stop one: UPDATE sandboxes SET status = ''stopping'' WHERE id = ... AND owner_agent_id = ... AND lease_gen <= ...; the controller prunes ended rows.');

CREATE TRIGGER refuse_removal BEFORE DELETE OR TRUNCATE ON agents
FOR EACH STATEMENT WHEN (NOT by_controller()) EXECUTE FUNCTION refuse(
    'a host may still own sandboxes', 'Forget a host with DELETE /v1/agents/{id}.');

CREATE TRIGGER refuse_removal BEFORE DELETE OR TRUNCATE ON agent_leases
FOR EACH STATEMENT WHEN (NOT by_controller()) EXECUTE FUNCTION refuse(
    'a host may still be acting on its lease', 'End a lease with POST /v1/agents/{id}/fence.');

CREATE TRIGGER refuse_direct_change BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON drain_holds
FOR EACH STATEMENT WHEN (NOT by_controller() AND pg_trigger_depth() = 0) EXECUTE FUNCTION refuse(
    'agents.draining would no longer match the holds',
    'Use POST /v1/agents/{id}/drain and /undrain.');

CREATE TRIGGER refuse_going_back BEFORE UPDATE ON agent_leases
FOR EACH ROW WHEN (NEW.lease_gen < OLD.lease_gen OR NEW.horizon_ms < OLD.horizon_ms)
EXECUTE FUNCTION refuse('a generation or a horizon never goes back',
                        'End a lease with POST /v1/agents/{id}/fence.');

-- Controllers find changed rows by this stamp. The hot statements set it themselves.
CREATE FUNCTION stamp_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.changed_xid := pg_current_xact_id();
    RETURN NEW;
END $$;

CREATE TRIGGER stamp_change BEFORE UPDATE ON agents
FOR EACH ROW WHEN (NEW.changed_xid <> pg_current_xact_id()) EXECUTE FUNCTION stamp_change();

CREATE TRIGGER stamp_change BEFORE UPDATE ON agent_leases
FOR EACH ROW WHEN (NEW.changed_xid <> pg_current_xact_id()) EXECUTE FUNCTION stamp_change();

-- Setting agents.draining by hand takes or lifts a hold named "sql".
CREATE FUNCTION drain_by_hand() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    others text := (SELECT string_agg(name, ', ') FROM drain_holds
                    WHERE agent_id = NEW.id AND name <> 'sql');
BEGIN
    IF NEW.draining THEN
        INSERT INTO drain_holds (agent_id, name, actor) VALUES (NEW.id, 'sql', session_user);
    ELSIF others IS NULL THEN
        DELETE FROM drain_holds WHERE agent_id = NEW.id;
    ELSE
        RAISE EXCEPTION 'host % is draining under holds: %', NEW.id, others
            USING HINT = 'Lift each by name with POST /v1/agents/{id}/undrain.';
    END IF;
    INSERT INTO events (kind, agent_id, cause, actor, detail)
    VALUES (CASE WHEN NEW.draining THEN 'drain' ELSE 'undrain' END, NEW.id, 'sql', session_user,
            '{"hold": "sql"}');
    RETURN NULL;
END $$;

CREATE TRIGGER drain_by_hand AFTER UPDATE OF draining ON agents
FOR EACH ROW WHEN (NEW.draining <> OLD.draining AND NOT by_controller())
EXECUTE FUNCTION drain_by_hand();

CREATE FUNCTION guard_sandbox() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    new_copy boolean := (NEW.owner_agent_id, NEW.fencing_token)
                        <> (OLD.owner_agent_id, OLD.fencing_token);
BEGIN
    IF NEW.lease_gen < OLD.lease_gen OR NEW.fencing_token < OLD.fencing_token THEN
        RAISE EXCEPTION 'the generation of sandbox % cannot go back from % to %',
            OLD.id, OLD.lease_gen, NEW.lease_gen;
    END IF;

    IF NOT by_controller() THEN
        IF new_copy OR NEW.holder IS DISTINCT FROM OLD.holder THEN
            RAISE EXCEPTION 'sandbox % cannot change owner by hand: % may still be running it',
                OLD.id, OLD.owner_agent_id USING HINT = 'Drain that host, or confirm it dead.';
        END IF;
        IF (NEW.id, NEW.cpu, NEW.memory_mb, NEW.resources, NEW.on_host_loss, NEW.grace_seconds)
           IS DISTINCT FROM
           (OLD.id, OLD.cpu, OLD.memory_mb, OLD.resources, OLD.on_host_loss, OLD.grace_seconds) THEN
            RAISE EXCEPTION 'the id, size, policy and grace of sandbox % are fixed', OLD.id;
        END IF;
        NEW.cause := 'sql';
        NEW.actor := session_user;
        NEW.moving := OLD.moving AND NEW.status <> 'stopping';
    END IF;

    IF (new_copy OR NEW.status <> OLD.status) AND NOT EXISTS (
        SELECT FROM transitions
        WHERE from_status = OLD.status AND to_status = NEW.status
          AND CASE made_by WHEN 'adoption' THEN NEW.cause = 'adopted'
                           WHEN 'drain' THEN OLD.moving
                           ELSE new_copy = (to_status = 'creating') END)
    THEN
        RAISE EXCEPTION 'sandbox % cannot go from % on % to % on %',
            OLD.id, OLD.status, OLD.owner_agent_id, NEW.status, NEW.owner_agent_id
            USING HINT = 'The table transitions lists the legal changes of status.';
    END IF;

    IF NEW.updated_at = OLD.updated_at THEN
        NEW.updated_at := statement_timestamp();
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER guard_sandbox BEFORE UPDATE ON sandboxes
FOR EACH ROW EXECUTE FUNCTION guard_sandbox();

CREATE FUNCTION record_sandbox() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    kind text := 'sandbox_status';
    detail jsonb := jsonb_build_object('from', OLD.status, 'to', NEW.status,
                                       'exit_code', NEW.exit_code, 'detail', NEW.detail);
BEGIN
    IF NEW.fencing_token <> OLD.fencing_token THEN
        kind := 'sandbox_moved';
        detail := detail || jsonb_build_object('from_agent_id', OLD.owner_agent_id);
    ELSIF NEW.status = OLD.status THEN
        kind := 'sandbox_lifecycle';
        detail := jsonb_build_object('ttl_seconds', NEW.ttl_seconds, 'persistent', NEW.persistent);
    END IF;
    INSERT INTO events (kind, agent_id, sandbox_id, lease_gen, cause, actor, detail)
    VALUES (kind, NEW.owner_agent_id, NEW.id, NEW.lease_gen,
            CASE WHEN kind = 'sandbox_lifecycle' AND by_controller() THEN 'client'
                 ELSE coalesce(NEW.cause, 'sql') END,
            NEW.actor, jsonb_strip_nulls(detail));

    -- The row is its host's verdict, so it must stay until that host has seen the copy go.
    IF OLD.status <> 'creating' AND NOT has_ended(OLD.status) AND OLD.holder IS NOT NULL
       AND (kind = 'sandbox_moved' OR NEW.holder IS NULL OR has_ended(NEW.status))
       AND NEW.cause <> 'host' THEN
        INSERT INTO left_copies
        SELECT agent_id, OLD.id, OLD.fencing_token, lease_gen
        FROM agent_leases WHERE agent_id = OLD.owner_agent_id
        ON CONFLICT DO NOTHING;
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER record_sandbox AFTER UPDATE ON sandboxes
FOR EACH ROW WHEN ((NEW.status, NEW.fencing_token, NEW.ttl_seconds, NEW.persistent) IS DISTINCT FROM
                   (OLD.status, OLD.fencing_token, OLD.ttl_seconds, OLD.persistent))
EXECUTE FUNCTION record_sandbox();

CREATE FUNCTION guard_generations() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    bad record;
BEGIN
    SELECT s.id, s.lease_gen, s.owner_agent_id INTO bad
    FROM new_rows AS s
    WHERE s.lease_gen > coalesce(
        (SELECT l.lease_gen FROM agent_leases AS l WHERE l.agent_id = s.owner_agent_id),
        CASE WHEN NOT has_ended(s.status) THEN -1 END);
    IF FOUND THEN
        RAISE EXCEPTION 'generation % of sandbox % is above the latest issued to its owner %',
            bad.lease_gen, bad.id, bad.owner_agent_id
            USING HINT = 'The owner could never write to the row again. See agent_leases.lease_gen.';
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER guard_inserted_generations AFTER INSERT ON sandboxes
REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION guard_generations();

CREATE TRIGGER guard_updated_generations AFTER UPDATE ON sandboxes
REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION guard_generations();

CREATE FUNCTION guard_one_owner() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    owners bigint := (SELECT count(DISTINCT owner_agent_id) FROM old_rows);
BEGIN
    IF owners > 1 THEN
        RAISE EXCEPTION 'this statement changes sandboxes of % owners, and may change only one''s',
            owners USING HINT = 'Scope it: ... AND owner_agent_id = ... AND lease_gen <= ...';
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER guard_one_owner AFTER UPDATE ON sandboxes REFERENCING OLD TABLE AS old_rows
FOR EACH STATEMENT WHEN (NOT by_controller()) EXECUTE FUNCTION guard_one_owner();

-- A sandbox reserves its size and one network slot on its owner until it ends.
CREATE FUNCTION reserve_inserted() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    UPDATE agents AS a
    SET cpu_reserved = a.cpu_reserved + d.cpu,
        memory_mb_reserved = a.memory_mb_reserved + d.memory_mb,
        net_slots_reserved = a.net_slots_reserved + d.net_slots,
        resources_used = coalesce(add_resources(a.resources_used, d.resources), a.resources_used),
        changed_xid = pg_current_xact_id()
    FROM (SELECT owner_agent_id, sum(cpu) AS cpu, sum(memory_mb) AS memory_mb,
                 count(*) AS net_slots, sum_resources(resources) AS resources
          FROM new_rows WHERE NOT has_ended(status) GROUP BY owner_agent_id) AS d
    WHERE a.id = d.owner_agent_id;

    INSERT INTO events (kind, agent_id, sandbox_id, lease_gen, cause, actor, detail)
    SELECT 'sandbox_status', owner_agent_id, id, lease_gen, coalesce(cause, 'sql'), actor,
           jsonb_build_object('to', status)
    FROM new_rows;
    RETURN NULL;
END $$;

CREATE TRIGGER reserve_inserted AFTER INSERT ON sandboxes
REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION reserve_inserted();

CREATE FUNCTION reserve_updated() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    UPDATE agents AS a
    SET cpu_reserved = a.cpu_reserved + d.cpu,
        memory_mb_reserved = a.memory_mb_reserved + d.memory_mb,
        net_slots_reserved = a.net_slots_reserved + d.net_slots,
        resources_used = coalesce(add_resources(a.resources_used, d.resources), a.resources_used),
        changed_xid = pg_current_xact_id()
    FROM (SELECT owner_agent_id, sum(cpu) AS cpu, sum(memory_mb) AS memory_mb,
                 sum(net_slots) AS net_slots, sum_resources(resources) AS resources
          FROM (SELECT owner_agent_id, cpu, memory_mb, 1 AS net_slots, resources
                FROM new_rows WHERE NOT has_ended(status)
                UNION ALL
                SELECT owner_agent_id, -cpu, -memory_mb, -1, negate_resources(resources)
                FROM old_rows WHERE NOT has_ended(status)) AS changes
          GROUP BY owner_agent_id) AS d
    WHERE a.id = d.owner_agent_id
      AND (d.net_slots <> 0 OR d.cpu <> 0 OR d.memory_mb <> 0 OR d.resources <> '{}');
    RETURN NULL;
END $$;

CREATE TRIGGER reserve_updated AFTER UPDATE ON sandboxes
REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
FOR EACH STATEMENT EXECUTE FUNCTION reserve_updated();
