-- Published ports, and which sandboxes accept connections on them.

ALTER TABLE sandboxes ADD ports jsonb, ADD endpoints jsonb, ADD accepting boolean;
ALTER TABLE sandboxes ALTER ports SET STATISTICS 10, ALTER endpoints SET STATISTICS 0,
                      ALTER accepting SET STATISTICS 10;

COMMENT ON COLUMN sandboxes.ports IS 'The TCP ports inside it that its host publishes; NULL for none.';
COMMENT ON COLUMN sandboxes.endpoints IS 'Where the present copy''s host publishes them; NULL until it has said.';
COMMENT ON COLUMN sandboxes.accepting IS 'Whether the present copy accepts connections on them all, as its host last said.';

-- It stands in for an index of sandboxes, which an upgrade could not build quickly.
CREATE TABLE serving_sandboxes (
    sandbox_id text COLLATE "C" PRIMARY KEY,
    project text COLLATE "C" NOT NULL,
    group_name text COLLATE "C"
);
CREATE INDEX serving_sandboxes_by_group ON serving_sandboxes (project, group_name);

COMMENT ON TABLE serving_sandboxes IS 'The sandboxes that have ports and serve. A trigger keeps it.';
COMMENT ON COLUMN serving_sandboxes.sandbox_id IS 'The sandbox.';
COMMENT ON COLUMN serving_sandboxes.project IS 'Its project.';
COMMENT ON COLUMN serving_sandboxes.group_name IS 'Its group, if any.';
