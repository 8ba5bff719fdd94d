-- What is refused whoever writes, psql included. Each refusal says what to do instead.

CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% on % is refused: %', TG_OP, TG_TABLE_NAME, TG_ARGV[0]
        USING HINT = TG_ARGV[1];
END $$;

CREATE OR REPLACE TRIGGER refuse_removal BEFORE DELETE OR TRUNCATE ON sandboxes
FOR EACH STATEMENT WHEN (NOT by_controller()) EXECUTE FUNCTION refuse(
    'a row belongs to its owner, and removing it would not stop the workload on that host',
    'To stop one: UPDATE sandboxes SET status = ''stopping'' WHERE id = ... AND owner_agent_id = ... AND lease_gen <= ...; the controller prunes ended rows.');

CREATE OR REPLACE TRIGGER refuse_removal BEFORE DELETE OR TRUNCATE ON agents
FOR EACH STATEMENT WHEN (NOT by_controller()) EXECUTE FUNCTION refuse(
    'a host may still own sandboxes', 'Forget a host with DELETE /v1/agents/{id}.');

CREATE OR REPLACE TRIGGER refuse_removal BEFORE DELETE OR TRUNCATE ON agent_leases
FOR EACH STATEMENT WHEN (NOT by_controller()) EXECUTE FUNCTION refuse(
    'a host may still be acting on its lease', 'End a lease with POST /v1/agents/{id}/fence.');

CREATE OR REPLACE TRIGGER refuse_direct_change
BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON drain_holds
FOR EACH STATEMENT WHEN (NOT by_controller() AND pg_trigger_depth() = 0) EXECUTE FUNCTION refuse(
    'agents.draining would no longer match the holds',
    'Use POST /v1/agents/{id}/drain and /undrain.');

CREATE OR REPLACE TRIGGER refuse_direct_change
BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON kept_files
FOR EACH STATEMENT WHEN (NOT by_controller() AND pg_trigger_depth() = 0) EXECUTE FUNCTION refuse(
    'the rows must match what hosts keep', 'Free files with DELETE /v1/sandboxes/{id}/kept-files.');

CREATE OR REPLACE TRIGGER refuse_direct_change BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON projects
FOR EACH STATEMENT WHEN (NOT by_controller()) EXECUTE FUNCTION refuse(
    'controllers would not see the change', 'Use PUT /v1/projects/{name}.');

CREATE OR REPLACE TRIGGER refuse_direct_change
BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON group_members
FOR EACH STATEMENT WHEN (NOT by_controller() AND pg_trigger_depth() = 0) EXECUTE FUNCTION refuse(
    'the rows must match the sandboxes', 'A sandbox leaves its group when it ends.');

CREATE OR REPLACE TRIGGER refuse_direct_change
BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON power_fences
FOR EACH STATEMENT WHEN (NOT by_controller()) EXECUTE FUNCTION refuse(
    'a fence agent may be at work on the host', 'Use PUT /v1/agents/{id}/fence-target.');

CREATE OR REPLACE TRIGGER refuse_direct_change BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON timers
FOR EACH STATEMENT WHEN (NOT by_controller()) EXECUTE FUNCTION refuse(
    'hosts that have not heard of the change need the old margins', 'Use `tenure timing`.');

CREATE OR REPLACE TRIGGER refuse_direct_change
BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON former_timers
FOR EACH STATEMENT WHEN (NOT by_controller()) EXECUTE FUNCTION refuse(
    'hosts may still rely on these margins', 'They end by themselves; see `tenure timing`.');

CREATE OR REPLACE TRIGGER refuse_going_back BEFORE UPDATE ON agent_leases
FOR EACH ROW WHEN (NEW.lease_gen < OLD.lease_gen OR NEW.horizon_ms < OLD.horizon_ms)
EXECUTE FUNCTION refuse('a generation or a horizon never goes back',
                        'End a lease with POST /v1/agents/{id}/fence.');

CREATE OR REPLACE FUNCTION guard_sandbox()
RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    new_copy boolean := (NEW.owner_agent_id, NEW.fencing_token)
                        IS DISTINCT FROM (OLD.owner_agent_id, OLD.fencing_token);
BEGIN
    IF NEW.lease_gen < OLD.lease_gen OR NEW.fencing_token < OLD.fencing_token THEN
        RAISE EXCEPTION 'the generation of sandbox % cannot go back from % to %',
            OLD.id, OLD.lease_gen, NEW.lease_gen;
    END IF;

    IF NOT by_controller() THEN
        IF new_copy OR NEW.holder IS DISTINCT FROM OLD.holder THEN
            RAISE EXCEPTION 'sandbox % cannot change owner by hand: % may still be running it',
                OLD.id, coalesce(OLD.owner_agent_id, 'a host') USING HINT = 'Drain that host, or confirm it dead.';
        END IF;
        IF (NEW.id, NEW.cpu, NEW.memory_mb, NEW.disk_mb, NEW.resources, NEW.on_host_loss,
            NEW.grace_seconds)
           IS DISTINCT FROM
           (OLD.id, OLD.cpu, OLD.memory_mb, OLD.disk_mb, OLD.resources, OLD.on_host_loss,
            OLD.grace_seconds) THEN
            RAISE EXCEPTION 'the id, size, policy and grace of sandbox % are fixed', OLD.id;
        END IF;
        IF (NEW.group_name, NEW.spread) IS DISTINCT FROM (OLD.group_name, OLD.spread)
           OR (OLD.group_name IS NOT NULL AND NEW.project <> OLD.project) THEN
            RAISE EXCEPTION 'the group and spread of sandbox % are fixed', OLD.id;
        END IF;
        IF OLD.status = 'queued' AND NEW.status = 'queued'
           AND to_jsonb(NEW) - 'metadata' <> to_jsonb(OLD) - 'metadata' THEN
            RAISE EXCEPTION 'sandbox % is queued, and controllers would not see this change', OLD.id
                USING HINT = 'Delete it, and queue another.';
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
                           WHEN 'host_fault' THEN NEW.holder IS NULL AND NOT new_copy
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

CREATE OR REPLACE TRIGGER guard_sandbox BEFORE UPDATE ON sandboxes
FOR EACH ROW EXECUTE FUNCTION guard_sandbox();

CREATE OR REPLACE FUNCTION guard_generations() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    bad record;
BEGIN
    SELECT s.id, s.lease_gen, s.owner_agent_id INTO bad
    FROM new_rows AS s
    WHERE s.owner_agent_id IS NOT NULL AND s.lease_gen > coalesce(
        (SELECT l.lease_gen FROM agent_leases AS l WHERE l.agent_id = s.owner_agent_id),
        CASE WHEN NOT has_ended(s.status) THEN -1 END);
    IF FOUND THEN
        RAISE EXCEPTION 'generation % of sandbox % is above the latest issued to its owner %',
            bad.lease_gen, bad.id, bad.owner_agent_id
            USING HINT = 'The owner could never write to the row again. See agent_leases.lease_gen.';
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER guard_inserted_generations AFTER INSERT ON sandboxes
REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION guard_generations();

CREATE OR REPLACE TRIGGER guard_updated_generations AFTER UPDATE ON sandboxes
REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION guard_generations();

CREATE OR REPLACE FUNCTION guard_one_owner() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    owners bigint := (SELECT count(DISTINCT coalesce(owner_agent_id, '')) FROM old_rows);
BEGIN
    IF owners > 1 THEN
        RAISE EXCEPTION 'this statement changes sandboxes of % owners, and may change only one''s',
            owners USING HINT = 'Scope it: ... AND owner_agent_id = ... AND lease_gen <= ...';
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER guard_one_owner AFTER UPDATE ON sandboxes REFERENCING OLD TABLE AS old_rows
FOR EACH STATEMENT WHEN (NOT by_controller()) EXECUTE FUNCTION guard_one_owner();
