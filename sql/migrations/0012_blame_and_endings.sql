-- What a host says is wrong with it, why a sandbox ended, and how large a sandbox's record is.

ALTER TABLE agents ADD cannot_start text, ADD template_faults jsonb, ADD features jsonb;
ALTER TABLE agents ALTER cannot_start SET STATISTICS 10, ALTER template_faults SET STATISTICS 10,
                   ALTER features SET STATISTICS 10;

COMMENT ON COLUMN agents.cannot_start IS 'Why it can start no sandbox at present; NULL if it can.';
COMMENT ON COLUMN agents.template_faults IS 'The templates that it withholds, each with what is wrong.';
COMMENT ON COLUMN agents.features IS 'The optional parts of the host protocol that its agent has.';

ALTER TABLE sandboxes ADD end_reason text, ADD ended_at timestamptz, ADD ended_xid xid8,
                      ADD host_faults integer NOT NULL DEFAULT 0, ADD request_bytes integer;
ALTER TABLE sandboxes ALTER end_reason SET STATISTICS 10, ALTER ended_at SET STATISTICS 10,
                      ALTER ended_xid SET STATISTICS 10, ALTER host_faults SET STATISTICS 10,
                      ALTER request_bytes SET STATISTICS 10;

COMMENT ON COLUMN sandboxes.end_reason IS 'Why it ended; NULL if it has not, or did so under Tenure 0.1.0.';
COMMENT ON COLUMN sandboxes.ended_at IS 'When it ended; NULL likewise.';
COMMENT ON COLUMN sandboxes.ended_xid IS 'The transaction that ended it, so that a listing shows it once.';
COMMENT ON COLUMN sandboxes.host_faults IS 'Hosts that have given it back unstarted since it last ran.';
COMMENT ON COLUMN sandboxes.request_bytes IS 'The size of its larger fields as text, so that replies are bounded without reading them.';

INSERT INTO transitions VALUES ('starting', 'creating', 'host_fault'), ('stopping', 'deleted', 'operator');

-- Nearly all events are of the one kind that is left out, so this is small. But building it reads
-- the whole table while hosts wait, so for a large one it is left to docs/upgrading.md.
DO $$ BEGIN
    IF pg_relation_size('events') < 256 << 20 THEN
        CREATE INDEX IF NOT EXISTS events_of_kind ON events (kind, id)
        WHERE id IS NOT NULL AND kind <> 'sandbox_status';
    END IF;
END $$;
