-- What a host has said of an orphan. A controller of Tenure 0.1.0 may put another copy in the row and
-- leave the description, so that counts only for the copy that it names.

CREATE OR REPLACE FUNCTION is_described(o orphans) RETURNS boolean IMMUTABLE LANGUAGE sql AS $$
    SELECT (o.described_copy = o.fencing_token) IS TRUE
$$;

-- The part of its request that an adoption into this project restores. Unless the operator has confirmed
-- the host's word, that is only what limits the copy: the rest may be one team's secrets.
CREATE OR REPLACE FUNCTION restored_request(o orphans, project text)
RETURNS jsonb STABLE LANGUAGE sql AS $$
    SELECT CASE WHEN NOT is_described(o) THEN NULL
                WHEN o.project = $2 THEN o.request
                ELSE jsonb_build_object('ttl_seconds', o.request -> 'ttl_seconds',
                                        'persistent', o.request -> 'persistent',
                                        'resources', o.request -> 'resources') END
$$;
