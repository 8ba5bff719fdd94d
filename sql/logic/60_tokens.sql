-- Bearer tokens: how the API shows one, and that a row can only ever be revoked.

CREATE OR REPLACE FUNCTION token_document(t tokens) RETURNS json STABLE LANGUAGE sql AS $$
    SELECT json_strip_nulls(json_build_object(
        'name', t.name, 'role', t.role, 'agent_id', t.agent_id, 'project', t.project,
        'created_at', t.created_at, 'revoked_at', t.revoked_at))
$$;

-- Controllers notice a change by the count of revoked tokens, so no other change is allowed.
CREATE OR REPLACE TRIGGER refuse_removal BEFORE DELETE OR TRUNCATE ON tokens
FOR EACH STATEMENT EXECUTE FUNCTION refuse(
    'controllers would go on accepting the token', 'Use `tenure token revoke NAME`.');

CREATE OR REPLACE TRIGGER refuse_change BEFORE UPDATE ON tokens
FOR EACH ROW WHEN (OLD.revoked_at IS NOT NULL OR NEW.revoked_at IS NULL) EXECUTE FUNCTION refuse(
    'a token can only be revoked, once', 'Make a new one with `tenure token create`.');
