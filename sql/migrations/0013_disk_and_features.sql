-- Disk as a size that is reserved like memory, and the features that a sandbox requires of its host.

-- Disk has no generated column for its use, since adding one would rewrite the table.
ALTER TABLE agents ADD disk_mb_total bigint NOT NULL DEFAULT 0,
                   ADD disk_mb_reserved bigint NOT NULL DEFAULT 0,
                   ADD disk_mb_unaccounted bigint NOT NULL DEFAULT 0,
                   ADD disk_shrank_at timestamptz NOT NULL DEFAULT 'epoch';
ALTER TABLE agents ALTER disk_mb_total SET STATISTICS 10, ALTER disk_mb_reserved SET STATISTICS 10,
                   ALTER disk_mb_unaccounted SET STATISTICS 10, ALTER disk_shrank_at SET STATISTICS 10;

COMMENT ON COLUMN agents.disk_mb_total IS 'Disk offered; 0 if its heartbeat names none.';
COMMENT ON COLUMN agents.disk_mb_reserved IS 'By its unfinished sandboxes that have a disk_mb.';
COMMENT ON COLUMN agents.disk_mb_unaccounted IS 'Used on the host by something else.';
COMMENT ON COLUMN agents.disk_shrank_at IS 'As shrank_at, for disk, whose offer may shrink with every heartbeat.';
COMMENT ON COLUMN agents.features IS 'The optional parts of the host protocol that its agent has, and the limits that it enforces.';

ALTER TABLE sandboxes ADD disk_mb bigint, ADD features jsonb;
ALTER TABLE sandboxes ALTER disk_mb SET STATISTICS 10, ALTER features SET STATISTICS 10;

COMMENT ON COLUMN sandboxes.disk_mb IS 'Reserved on its owner until it ends; NULL for no limit.';
COMMENT ON COLUMN sandboxes.features IS 'Required of its host, beside the disk_limit that disk_mb implies.';
COMMENT ON COLUMN sandboxes.claim_by IS 'It moves on if it is still unclaimed then. Infinity if it only waits on its host''s features.';

ALTER TABLE templates ADD disk_mb bigint CHECK (disk_mb > 0);
COMMENT ON COLUMN templates.disk_mb IS 'For requests that name none; NULL for no limit.';

ALTER TABLE orphans ADD disk_mb bigint;
COMMENT ON COLUMN orphans.disk_mb IS 'As reported; NULL for no limit.';
