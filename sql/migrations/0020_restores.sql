-- What a restore leaves to sort out: hosts whose tokens it lost, and the requests of orphans.

-- Anyone can cause a row, so none of it goes into the WAL that renewals wait on.
CREATE UNLOGGED TABLE refused_hosts (
    agent_id text COLLATE "C" PRIMARY KEY,
    reason text NOT NULL,
    first_seen_at timestamptz NOT NULL DEFAULT statement_timestamp(),
    last_seen_at timestamptz NOT NULL DEFAULT statement_timestamp()
) WITH (fillfactor = 50);

COMMENT ON TABLE refused_hosts IS 'Ids in whose name a host''s request lately got a 401. Unlogged. See hosts_being_refused.';
COMMENT ON COLUMN refused_hosts.agent_id IS 'As the request gave it. Nothing vouches for it.';
COMMENT ON COLUMN refused_hosts.reason IS 'Why the last one was refused.';
COMMENT ON COLUMN refused_hosts.first_seen_at IS 'The first of this run of refusals.';
COMMENT ON COLUMN refused_hosts.last_seen_at IS 'The last.';

ALTER TABLE orphans ADD awaited_until timestamptz, ADD described_copy bigint, ADD project text,
                    ADD template text, ADD started_at timestamptz, ADD created_at timestamptz;
CREATE INDEX orphans_by_sandbox ON orphans (sandbox_id);

COMMENT ON COLUMN orphans.awaited_until IS 'Its host is about to describe it, and it is not listed until then. NULL if its host cannot.';
COMMENT ON COLUMN orphans.described_copy IS 'The fencing token that the columns after this one, and orphan_requests, speak of. They count only if that is the row''s.';
COMMENT ON COLUMN orphans.project IS 'Its project, on its host''s word; NULL if the host lacks the request.';
COMMENT ON COLUMN orphans.template IS 'From the request, so that a listing need not read that.';
COMMENT ON COLUMN orphans.started_at IS 'When the copy started, on its host''s word.';
COMMENT ON COLUMN orphans.created_at IS 'When its sandbox was created, likewise.';

-- A request has secrets, and read-only roles have been granted every column of orphans.
CREATE TABLE orphan_requests (
    agent_id text COLLATE "C",
    sandbox_id text COLLATE "C",
    request jsonb NOT NULL,
    bytes integer NOT NULL,
    PRIMARY KEY (agent_id, sandbox_id),
    FOREIGN KEY (agent_id, sandbox_id) REFERENCES orphans ON DELETE CASCADE
);

COMMENT ON TABLE orphan_requests IS 'What orphans were created as, on their hosts'' word. It has their environments.';
COMMENT ON COLUMN orphan_requests.agent_id IS 'The orphan''s host.';
COMMENT ON COLUMN orphan_requests.sandbox_id IS 'Its id.';
COMMENT ON COLUMN orphan_requests.request IS 'The fields of its create.';
COMMENT ON COLUMN orphan_requests.bytes IS 'The size of those as text, which counts towards a limit for the host.';
