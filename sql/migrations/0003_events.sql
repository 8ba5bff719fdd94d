-- History. An event is written by the transaction that makes the change, and gets its id only after
-- that has committed (number_events.sql), so that ids appear in order and a reader misses none.

CREATE TABLE events (
    id bigint,
    recorded bigint GENERATED ALWAYS AS IDENTITY,
    xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
    at timestamptz NOT NULL DEFAULT statement_timestamp(),
    lease_gen bigint,
    kind text NOT NULL,
    agent_id text COLLATE "C",
    sandbox_id text COLLATE "C",
    cause text NOT NULL,
    actor text,
    detail jsonb
);
CREATE INDEX events_by_transaction ON events (xid);
CREATE UNIQUE INDEX events_in_order ON events (id) WHERE id IS NOT NULL;
CREATE INDEX events_of_host ON events (agent_id, id) WHERE id IS NOT NULL;
CREATE INDEX events_of_sandbox ON events (sandbox_id) WHERE id IS NOT NULL;

CREATE TABLE event_numbering (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    last_id bigint NOT NULL DEFAULT 0,
    pruned_id bigint NOT NULL DEFAULT 0,
    numbered_as_of pg_snapshot NOT NULL DEFAULT '1:1:'
) WITH (fillfactor = 10);
INSERT INTO event_numbering DEFAULT VALUES;
