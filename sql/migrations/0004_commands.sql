-- Commands on their way to a host, and their output on its way back. Unlogged, so that customers'
-- bytes stay out of the WAL that renewals wait on.

CREATE UNLOGGED TABLE commands (
    id text COLLATE "C" PRIMARY KEY,
    changed_xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
    sandbox_id text COLLATE "C" NOT NULL,
    fencing_token bigint NOT NULL,
    agent_id text COLLATE "C" NOT NULL,
    holder text COLLATE "C" NOT NULL,
    kind text NOT NULL,
    payload text NOT NULL,
    claim_by timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    claim_gen bigint,
    attempt text,
    heard_at timestamptz,
    last_seq bigint NOT NULL DEFAULT 0,
    output_bytes bigint NOT NULL DEFAULT 0,
    result text
);
ALTER TABLE commands ALTER payload SET STORAGE EXTERNAL, ALTER result SET STORAGE EXTERNAL;
CREATE INDEX commands_unclaimed ON commands (agent_id) WHERE claim_gen IS NULL;
CREATE INDEX commands_by_transaction ON commands (changed_xid);

CREATE UNLOGGED TABLE command_output (
    command_id text COLLATE "C" NOT NULL REFERENCES commands ON DELETE CASCADE,
    seq bigint NOT NULL,
    stream text NOT NULL,
    data text NOT NULL,
    PRIMARY KEY (command_id, seq)
);
ALTER TABLE command_output ALTER data SET STORAGE EXTERNAL;

CREATE FUNCTION takes_command(s sandboxes, kind text) RETURNS boolean IMMUTABLE
RETURN CASE WHEN kind = 'logs' THEN s.status NOT IN ('creating', 'lost') AND s.holder IS NOT NULL
                                    AND (s.started_at IS NOT NULL OR s.cause = 'host')
            WHEN kind IN ('pause', 'resume') THEN s.status IN ('running', 'paused')
            ELSE s.status = 'running' END;
