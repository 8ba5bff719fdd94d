-- The files of ended sandboxes, which their hosts keep for a while.

ALTER TABLE sandboxes ADD keep_files_seconds numeric, ADD implied_features jsonb;
ALTER TABLE sandboxes ALTER keep_files_seconds SET STATISTICS 10, ALTER implied_features SET STATISTICS 10;

COMMENT ON COLUMN sandboxes.keep_files_seconds IS 'How long its files stay readable after its end; NULL for not at all.';
COMMENT ON COLUMN sandboxes.implied_features IS 'Required of its host because of its other fields.';

CREATE TABLE kept_files (
    sandbox_id text COLLATE "C" NOT NULL,
    fencing_token bigint NOT NULL,
    agent_id text COLLATE "C" NOT NULL,
    disk_mb bigint,
    kept_until timestamptz NOT NULL,
    PRIMARY KEY (sandbox_id, fencing_token)
);
CREATE INDEX kept_files_of_host ON kept_files (agent_id);
CREATE INDEX kept_files_by_end ON kept_files (kept_until);

COMMENT ON TABLE kept_files IS 'Ended copies whose files are still on their host. A host removes any that are not here.';
COMMENT ON COLUMN kept_files.sandbox_id IS 'The sandbox.';
COMMENT ON COLUMN kept_files.fencing_token IS 'The copy.';
COMMENT ON COLUMN kept_files.agent_id IS 'The host.';
COMMENT ON COLUMN kept_files.disk_mb IS 'Reserved on the host while this row lasts; NULL if the sandbox had no limit.';
COMMENT ON COLUMN kept_files.kept_until IS 'No sooner than the host''s own time for removing them.';

COMMENT ON COLUMN agents.disk_mb_reserved IS 'By its unfinished sandboxes that have a disk_mb, and by its kept_files.';
