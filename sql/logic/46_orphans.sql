-- What a host has said of an orphan. A controller of Tenure 0.1.0 may put another copy in the row and
-- leave the description, so that counts only for the copy that it names.

CREATE OR REPLACE FUNCTION is_described(o orphans) RETURNS boolean IMMUTABLE LANGUAGE sql AS $$
    SELECT (o.described_copy = o.fencing_token) IS TRUE
$$;

-- The part of a request that limits its copy.
CREATE OR REPLACE FUNCTION limits_of_request(request jsonb) RETURNS jsonb STABLE LANGUAGE sql AS $$
    SELECT jsonb_build_object('ttl_seconds', request -> 'ttl_seconds',
                              'persistent', request -> 'persistent', 'resources', request -> 'resources')
$$;

-- The part of its request that an adoption into this project restores. Unless the operator has confirmed
-- the host's word, that is only its limits: the rest may be one team's secrets.
CREATE OR REPLACE FUNCTION restored_request(o orphans, project text)
RETURNS jsonb STABLE LANGUAGE sql AS $$
    SELECT CASE WHEN o.project = $2 THEN k.request ELSE limits_of_request(k.request) END
    FROM orphan_requests AS k
    WHERE k.agent_id = o.agent_id AND k.sandbox_id = o.sandbox_id AND is_described(o)
$$;

-- A sandbox for its host to keep, with the digest by which its create is known again after an adoption.
CREATE OR REPLACE FUNCTION document_to_keep(s sandboxes) RETURNS text STABLE LANGUAGE sql AS $$
    SELECT concat(left(sandbox_document(s), -1), json_member('request_digest', s.request_digest), '}')
$$;
