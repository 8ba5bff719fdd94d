-- Bearer tokens, kept only as hashes. Rows are never removed: the first one turns authentication on
-- for good, and a name in the history keeps its meaning.

CREATE TABLE tokens (
    name text COLLATE "C" PRIMARY KEY,
    hash text COLLATE "C" NOT NULL UNIQUE,
    role text NOT NULL CHECK (role IN ('admin', 'operator', 'client', 'read-only', 'host', 'join')),
    agent_id text COLLATE "C" CHECK ((agent_id IS NOT NULL) = (role = 'host')),
    project text CHECK ((project IS NOT NULL) = (role = 'client')),
    joined_holder text,
    created_at timestamptz NOT NULL DEFAULT statement_timestamp(),
    revoked_at timestamptz
);
CREATE INDEX tokens_of_host ON tokens (agent_id) WHERE agent_id IS NOT NULL;
CREATE INDEX tokens_revoked ON tokens (revoked_at) WHERE revoked_at IS NOT NULL;

-- Controllers notice a change by the count of revoked tokens, so no other change is allowed.
CREATE TRIGGER refuse_removal BEFORE DELETE OR TRUNCATE ON tokens
FOR EACH STATEMENT EXECUTE FUNCTION refuse(
    'controllers would go on accepting the token', 'Use `tenure token revoke NAME`.');

CREATE TRIGGER refuse_change BEFORE UPDATE ON tokens
FOR EACH ROW WHEN (OLD.revoked_at IS NOT NULL OR NEW.revoked_at IS NULL) EXECUTE FUNCTION refuse(
    'a token can only be revoked, once', 'Make a new one with `tenure token create`.');

CREATE FUNCTION token_document(t tokens) RETURNS json STABLE
RETURN json_strip_nulls(json_build_object(
    'name', t.name, 'role', t.role, 'agent_id', t.agent_id, 'project', t.project,
    'created_at', t.created_at, 'revoked_at', t.revoked_at));

-- In steps, since PostgreSQL 15.20 adds no column with a default while a function takes the row.
ALTER TABLE drain_holds ADD by_host boolean;
UPDATE drain_holds SET by_host = false WHERE by_host IS NULL;
ALTER TABLE drain_holds ALTER by_host SET DEFAULT false, ALTER by_host SET NOT NULL;

-- Holds that a host takes are counted apart from operators', so that it cannot crowd those out.
CREATE FUNCTION has_too_many_holds(host text, hold text, for_host boolean) RETURNS boolean STABLE
RETURN (SELECT count(*) >= 64 FROM drain_holds
        WHERE agent_id = host AND name <> hold AND by_host = (for_host IS TRUE));

-- A sandbox's environment may hold its owner's secrets, so those who only watch get none of it.
CREATE FUNCTION sandbox_document(s sandboxes, redacted boolean) RETURNS json STABLE
RETURN CASE WHEN redacted THEN (sandbox_document(s)::jsonb - 'env')::json
            ELSE sandbox_document(s)::json END;
