-- Groups of sandboxes, and keeping their members apart.

ALTER TABLE sandboxes ADD group_name text, ADD spread text;
ALTER TABLE sandboxes ALTER group_name SET STATISTICS 10, ALTER spread SET STATISTICS 10;

COMMENT ON COLUMN sandboxes.group_name IS 'The group that it belongs to, within its project.';
COMMENT ON COLUMN sandboxes.spread IS 'What it shares with no other member of its group: host, region, or the key of a label.';

ALTER TABLE agents ADD members_xid xid8;
ALTER TABLE agents ALTER members_xid SET STATISTICS 10;
COMMENT ON COLUMN agents.members_xid IS 'The last transaction in which a member of a group came or went.';

-- It stands in for an index of sandboxes, which could not be built without holding up renewals.
CREATE TABLE group_members (
    sandbox_id text COLLATE "C" PRIMARY KEY,
    project text NOT NULL,
    group_name text NOT NULL,
    agent_id text COLLATE "C",
    placed_in text,
    is_on_its_way boolean NOT NULL
);
CREATE INDEX group_members_by_group ON group_members (group_name, project, agent_id);
CREATE INDEX group_members_of_host ON group_members (agent_id);
CREATE INDEX group_members_on_their_way ON group_members (group_name, project) WHERE is_on_its_way;

COMMENT ON TABLE group_members IS 'The unfinished sandboxes that have a group, kept by a trigger. See members_of.';
COMMENT ON COLUMN group_members.sandbox_id IS 'The sandbox.';
COMMENT ON COLUMN group_members.project IS 'Its project.';
COMMENT ON COLUMN group_members.group_name IS 'Its group.';
COMMENT ON COLUMN group_members.agent_id IS 'Its owner; NULL while it is queued.';
COMMENT ON COLUMN group_members.placed_in IS 'What its spread came to when it was put on that host, for the audit.';
COMMENT ON COLUMN group_members.is_on_its_way IS 'It has been stopped for a move, or replaced, and has not served since.';
