-- Bearer tokens: when one counts, how the API shows it, and that a row can only ever be revoked.

CREATE OR REPLACE FUNCTION is_valid(t tokens) RETURNS boolean STABLE LANGUAGE sql AS $$
    SELECT t.revoked_at IS NULL AND (t.expires_at <= statement_timestamp()) IS NOT TRUE
$$;

-- Tenure 0.1.0 would accept a token for ever, and still answers reads once it is barred. It learns whose
-- a token is from this function, so here it is turned away from one that expires.
CREATE OR REPLACE FUNCTION token_document(t tokens) RETURNS json STABLE LANGUAGE plpgsql AS $$
BEGIN
    IF t.expires_at IS NOT NULL AND by_controller() THEN
        PERFORM admit_controller();
    END IF;
    RETURN json_strip_nulls(json_build_object(
        'name', t.name, 'role', t.role, 'agent_id', t.agent_id, 'project', t.project,
        'ephemeral', t.ephemeral, 'created_at', t.created_at, 'expires_at', t.expires_at,
        'revoked_at', t.revoked_at));
END $$;

-- Controllers notice a change by the count of revoked tokens, so no other change is allowed.
CREATE OR REPLACE TRIGGER refuse_removal BEFORE DELETE OR TRUNCATE ON tokens
FOR EACH STATEMENT EXECUTE FUNCTION refuse(
    'controllers would go on accepting the token', 'Use `tenure token revoke NAME`.');

CREATE OR REPLACE TRIGGER refuse_change BEFORE UPDATE ON tokens
FOR EACH ROW WHEN (OLD.revoked_at IS NOT NULL OR NEW.revoked_at IS NULL) EXECUTE FUNCTION refuse(
    'a token can only be revoked, once', 'Make a new one with `tenure token create`.');
