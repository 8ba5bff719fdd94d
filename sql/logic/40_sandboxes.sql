-- How the API shows a sandbox, which copy a write is about, and the history of each.

-- Whether a holder speaks of the row's present copy. A `replace` sandbox can leave a host and come
-- back, so there the fencing token must be named.
CREATE OR REPLACE FUNCTION is_copy_of(s sandboxes, holder text, token bigint)
RETURNS boolean IMMUTABLE LANGUAGE sql AS $$
    SELECT s.holder IS NOT DISTINCT FROM holder
       AND coalesce(s.fencing_token = token, s.on_host_loss = 'keep')
$$;

-- Logs can be read once a copy has run, and after it has ended. A lifetime can be confirmed before the
-- copy has started. A `read` is of files that outlast the copy. The rest need a live copy.
CREATE OR REPLACE FUNCTION takes_command(s sandboxes, kind text)
RETURNS boolean IMMUTABLE LANGUAGE sql AS $$
    SELECT CASE WHEN kind = 'logs' THEN s.status NOT IN ('creating', 'lost') AND s.holder IS NOT NULL
                                        AND (s.started_at IS NOT NULL OR s.cause = 'host')
                WHEN kind = 'read' THEN s.status IN ('running', 'stopping') OR has_ended(s.status)
                WHEN kind = 'confirm' THEN s.status NOT IN ('queued', 'deleted', 'failed')
                                           AND s.holder IS NOT NULL
                WHEN kind IN ('pause', 'resume', 'stats') THEN s.status IN ('running', 'paused')
                ELSE s.status = 'running' END
$$;

-- About how much of a sandbox's document is the caller's own text. It is stored with the row, since
-- measuring a large value means reading it.
CREATE OR REPLACE FUNCTION request_bytes(command jsonb, env jsonb, metadata jsonb, labels jsonb)
RETURNS integer STABLE RETURN octet_length(concat(command, env, metadata, labels));

CREATE OR REPLACE FUNCTION sandbox_bytes(s sandboxes) RETURNS integer STABLE LANGUAGE sql AS $$
    SELECT 500 + coalesce(s.request_bytes, request_bytes(s.command, s.env, s.metadata, s.labels))
$$;

-- What a host needs to know of a sandbox that it has already started.
CREATE OR REPLACE FUNCTION brief_document(s sandboxes) RETURNS text STABLE LANGUAGE sql AS $$
    SELECT concat(
        '{"id":', to_json(s.id), ',"status":"', s.status, '","lease_gen":', s.lease_gen,
        ',"fencing_token":', s.fencing_token, json_member('on_host_loss', s.on_host_loss),
        ',"replace_when":"' || s.replace_when || '"',
        ',"serving":' || CASE WHEN s.ports IS NOT NULL THEN is_serving(s)::text END,
        ',"grace_seconds":', s.grace_seconds, json_member('ttl_seconds', s.ttl_seconds),
        ',"persistent":', s.persistent::text, json_member('adopted', nullif(s.adopted, false)), '}')
$$;

-- A sandbox as the API shows it. to_json looks up its argument's type at every call, so members that
-- are never null and need no escaping are written directly.
CREATE OR REPLACE FUNCTION sandbox_document(s sandboxes) RETURNS text STABLE LANGUAGE sql AS $$
    SELECT concat(
        '{"id":', to_json(s.id), ',"status":"', s.status, '"',
        json_member('owner_agent_id', s.owner_agent_id), ',"lease_gen":', s.lease_gen,
        ',"fencing_token":', s.fencing_token, json_member('project', s.project),
        json_member('template', s.template), ',"cpu":', s.cpu, ',"memory_mb":', s.memory_mb,
        ',"disk_mb":' || s.disk_mb::text, ',"features":' || s.features::text,
        ',"resources":', coalesce(s.resources::text, '{}'), json_member('region', s.region),
        json_member('group', s.group_name), json_member('spread', s.spread),
        ',"labels":', coalesce(s.labels::text, '{}'),
        ',"stream_memory":', (s.stream_memory IS TRUE)::text, json_member('command', s.command),
        ',"env":', coalesce(s.env::text, '{}'), json_member('ttl_seconds', s.ttl_seconds),
        ',"persistent":', s.persistent::text, json_member('on_host_loss', s.on_host_loss),
        CASE WHEN s.on_host_loss = 'replace'
             THEN ',"replace_when":"' || coalesce(s.replace_when, 'frozen') || '"' END,
        ',"grace_seconds":', s.grace_seconds, ',"metadata":', coalesce(s.metadata::text, '{}'),
        ',"queue_seconds":' || s.queue_seconds::text, ',"priority":' || s.priority::text,
        ',"refusal":' || s.refusal::text,
        ',"restart":"' || s.restart || '"', ',"stop_grace_seconds":' || s.stop_grace_seconds::text,
        CASE WHEN s.restart IS NOT NULL OR s.exits IS NOT NULL THEN concat(
            ',"restarts":', coalesce(s.restarts, 0), ',"restarting":', is_restarting(s)::text,
            ',"last_exit":' || s.last_exit::text, json_member('restarted_at', s.restarted_at)) END,
        json_member('adopted', nullif(s.adopted, false)), ',"moves":', s.moves,
        json_member('exit_code', s.exit_code), json_member('boot_ms', s.boot_ms),
        json_member('detail', s.detail), json_member('cause', s.cause),
        json_member('created_at', s.created_at), json_member('started_at', s.started_at),
        json_member('end_reason', s.end_reason),
        json_member('ended_at', CASE WHEN has_ended(s.status) THEN coalesce(s.ended_at, s.updated_at) END),
        CASE WHEN s.keep_files_seconds IS NOT NULL THEN concat(
            ',"keep_files_seconds":', s.keep_files_seconds,
            json_member('files_kept_until', files_kept_until(s))) END,
        CASE WHEN s.ports IS NOT NULL THEN concat(
            ',"ports":', s.ports, ',"endpoints":', coalesce(s.endpoints::text, '[]'),
            ',"serving":', is_serving(s)::text) END,
        json_member('updated_at', s.updated_at),
        '}')
$$;

-- A sandbox's environment may hold its owner's secrets, so those who only watch get none of it.
CREATE OR REPLACE FUNCTION sandbox_document(s sandboxes, redacted boolean)
RETURNS json STABLE LANGUAGE sql AS $$
    SELECT CASE WHEN redacted THEN (sandbox_document(s)::jsonb - 'env')::json
                ELSE sandbox_document(s)::json END
$$;

CREATE OR REPLACE FUNCTION lifecycle_document(s sandboxes) RETURNS json STABLE LANGUAGE sql AS $$
    SELECT json_strip_nulls(json_build_object(
        'ttl_seconds', s.ttl_seconds, 'persistent', s.persistent,
        'expires_at', CASE WHEN NOT s.persistent
                           THEN s.started_at + s.ttl_seconds * interval '1 second' END))
$$;

CREATE OR REPLACE FUNCTION record_sandbox()
RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    kind text := 'sandbox_status';
    -- A placement's generation is its copy's token, but an adopted copy keeps the one that it had.
    detail jsonb := jsonb_build_object(
        'from', OLD.status, 'to', NEW.status, 'exit_code', NEW.exit_code, 'detail', NEW.detail,
        'fencing_token', CASE NEW.cause WHEN 'adopted' THEN NEW.fencing_token END);
BEGIN
    IF NEW.fencing_token <> OLD.fencing_token AND OLD.owner_agent_id IS NOT NULL THEN
        kind := 'sandbox_moved';
        detail := detail || jsonb_build_object('from_agent_id', OLD.owner_agent_id);
    ELSIF NEW.status = OLD.status THEN
        kind := 'sandbox_lifecycle';
        detail := jsonb_build_object('ttl_seconds', NEW.ttl_seconds, 'persistent', NEW.persistent);
    END IF;
    INSERT INTO events (kind, agent_id, sandbox_id, project, lease_gen, cause, actor, detail)
    VALUES (kind, NEW.owner_agent_id, NEW.id, NEW.project, NEW.lease_gen,
            CASE WHEN kind = 'sandbox_lifecycle' AND by_controller() THEN 'client'
                 ELSE coalesce(NEW.cause, 'sql') END,
            NEW.actor, jsonb_strip_nulls(detail));

    -- The row is its host's verdict, so it must stay until that host has seen the copy go.
    IF OLD.status NOT IN ('queued', 'creating') AND NOT has_ended(OLD.status) AND OLD.holder IS NOT NULL
       AND (kind = 'sandbox_moved' OR NEW.holder IS NULL OR has_ended(NEW.status))
       AND NEW.cause NOT IN ('host', 'host_fault') THEN
        INSERT INTO left_copies
        SELECT agent_id, OLD.id, OLD.fencing_token, lease_gen
        FROM agent_leases WHERE agent_id = OLD.owner_agent_id
        ON CONFLICT DO NOTHING;
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER record_sandbox AFTER UPDATE ON sandboxes
FOR EACH ROW WHEN ((NEW.status, NEW.fencing_token, NEW.ttl_seconds, NEW.persistent) IS DISTINCT FROM
                   (OLD.status, OLD.fencing_token, OLD.ttl_seconds, OLD.persistent))
EXECUTE FUNCTION record_sandbox();

-- Why and when a sandbox ended, whoever ends it. A stop that was asked for is put down to whoever
-- asked, unless it was only to move. Otherwise its host's word stands, and where the host gave none it
-- is worked out from the row.
CREATE OR REPLACE FUNCTION note_ending() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.status NOT IN ('deleted', 'failed') THEN -- adopted again
        NEW.end_reason := NULL;
        NEW.ended_at := NULL;
        NEW.ended_xid := NULL;
        RETURN NEW;
    END IF;
    NEW.ended_at := statement_timestamp();
    NEW.ended_xid := pg_current_xact_id();
    NEW.end_reason := CASE
        WHEN OLD.moving AND NEW.end_reason = 'ttl' THEN 'ttl'
        WHEN OLD.status = 'stopping' AND OLD.cause IN ('drain_deadline', 'drain_move') THEN 'drain'
        WHEN OLD.status = 'stopping' OR NEW.cause IN ('client', 'sql') THEN 'deleted'
        WHEN NEW.end_reason IS NOT NULL THEN NEW.end_reason
        WHEN OLD.status = 'queued' THEN 'queue_timeout'
        WHEN OLD.status = 'creating' THEN 'start_failed'
        WHEN NEW.cause <> 'host' THEN 'host_lost'
        WHEN NEW.started_at IS NULL THEN 'start_failed'
        WHEN NEW.exit_code IS NOT NULL THEN 'exited'
        WHEN NEW.status = 'failed' THEN 'host_lost'
        WHEN NEW.ttl_seconds IS NOT NULL AND NOT NEW.persistent THEN 'ttl'
        ELSE 'exited' END;
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER note_ending BEFORE UPDATE OF status ON sandboxes
FOR EACH ROW WHEN (has_ended(NEW.status) <> has_ended(OLD.status)) EXECUTE FUNCTION note_ending();
