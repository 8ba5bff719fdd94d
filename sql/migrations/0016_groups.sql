-- Groups of sandboxes, and keeping their members apart.

ALTER TABLE sandboxes ADD group_name text, ADD spread text;
ALTER TABLE sandboxes ALTER group_name SET STATISTICS 10, ALTER spread SET STATISTICS 10;

COMMENT ON COLUMN sandboxes.group_name IS 'The group that it belongs to, within its project.';
COMMENT ON COLUMN sandboxes.spread IS 'What it shares with no other member of its group: host, region, or the key of a label.';

-- It stands in for an index of sandboxes, which could not be built without holding up renewals.
CREATE TABLE group_members (
    sandbox_id text COLLATE "C" PRIMARY KEY,
    project text NOT NULL,
    group_name text NOT NULL
);
CREATE INDEX group_members_by_group ON group_members (group_name, project);

COMMENT ON TABLE group_members IS 'The unfinished sandboxes that have a group, kept by a trigger. See members_of.';
COMMENT ON COLUMN group_members.sandbox_id IS 'The sandbox.';
COMMENT ON COLUMN group_members.project IS 'Its project.';
COMMENT ON COLUMN group_members.group_name IS 'Its group.';
