-- The queue, projects' quotas, and a record of every copy's reservation.

-- The rows that exist have passed the narrower check, so they are not read again.
ALTER TABLE sandboxes ALTER owner_agent_id DROP NOT NULL, DROP CONSTRAINT sandboxes_status_check,
    ADD CONSTRAINT sandboxes_status_check CHECK (status IN (
        'queued', 'creating', 'starting', 'running', 'paused', 'lost', 'stopping', 'deleted', 'failed'))
        NOT VALID,
    ADD CONSTRAINT sandboxes_owner_check CHECK (
        has_ended(status) OR (status = 'queued') = (owner_agent_id IS NULL)) NOT VALID,
    ADD queue_seconds numeric, ADD priority integer, ADD dequeued_at timestamptz, ADD refusal jsonb,
    ADD lost_during tstzmultirange;
ALTER TABLE sandboxes ALTER queue_seconds SET STATISTICS 10, ALTER priority SET STATISTICS 10,
                      ALTER dequeued_at SET STATISTICS 10, ALTER refusal SET STATISTICS 10,
                      ALTER lost_during SET STATISTICS 10;

COMMENT ON COLUMN sandboxes.owner_agent_id IS 'The only host that may write to the row; NULL until it has been placed.';
COMMENT ON COLUMN sandboxes.created_at IS 'When it was first placed, or queued.';
COMMENT ON COLUMN sandboxes.queue_seconds IS 'How long after created_at it may wait for room.';
COMMENT ON COLUMN sandboxes.priority IS 'Among the queued sandboxes of its project, the highest goes first. NULL is 0.';
COMMENT ON COLUMN sandboxes.dequeued_at IS 'When it was placed from the queue.';
COMMENT ON COLUMN sandboxes.refusal IS 'Why it still could not be placed when its time in the queue was up.';
COMMENT ON COLUMN sandboxes.lost_during IS 'The times at which the present copy''s host was lost.';

INSERT INTO transitions VALUES ('queued', 'creating', 'scheduler'), ('queued', 'failed', 'scheduler'),
                               ('queued', 'deleted', 'client'), ('queued', 'running', 'adoption');

CREATE TABLE kept_room (
    project text PRIMARY KEY,
    sandbox_id text COLLATE "C" NOT NULL,
    agent_id text COLLATE "C" NOT NULL
);

COMMENT ON TABLE kept_room IS 'The host on which all controllers keep room for a project. It means nothing while the project has no sandbox waiting.';
COMMENT ON COLUMN kept_room.project IS 'The project.';
COMMENT ON COLUMN kept_room.sandbox_id IS 'The sandbox for which the host was chosen.';
COMMENT ON COLUMN kept_room.agent_id IS 'The host.';

CREATE TABLE projects (
    name text PRIMARY KEY,
    share numeric NOT NULL DEFAULT 1 CHECK (share > 0),
    cpu numeric,
    memory_mb bigint,
    disk_mb bigint,
    resources jsonb,
    sandboxes bigint,
    queued bigint,
    updated_at timestamptz NOT NULL DEFAULT statement_timestamp()
);

COMMENT ON TABLE projects IS 'Quotas and shares. A limit that is NULL, or a project that has no row, is unlimited.';
COMMENT ON COLUMN projects.name IS 'As in tokens and sandboxes.';
COMMENT ON COLUMN projects.share IS 'Its weight against other projects in the queue.';
COMMENT ON COLUMN projects.cpu IS 'The most that its placed sandboxes may reserve.';
COMMENT ON COLUMN projects.memory_mb IS 'Likewise.';
COMMENT ON COLUMN projects.disk_mb IS 'Likewise.';
COMMENT ON COLUMN projects.resources IS 'Likewise, for each custom resource that it names.';
COMMENT ON COLUMN projects.sandboxes IS 'The most sandboxes that it may have placed and unfinished.';
COMMENT ON COLUMN projects.queued IS 'The most that it may have queued.';
COMMENT ON COLUMN projects.updated_at IS 'When they were last set. What was placed earlier may no longer fit.';

CREATE TABLE project_accounts (
    project text NOT NULL,
    part bigint GENERATED ALWAYS AS IDENTITY,
    changed_xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
    cpu numeric NOT NULL,
    memory_mb bigint NOT NULL,
    disk_mb bigint NOT NULL,
    resources jsonb,
    sandboxes bigint NOT NULL,
    queued bigint NOT NULL,
    PRIMARY KEY (project, part)
) WITH (fillfactor = 20);

COMMENT ON TABLE project_accounts IS 'What each project has reserved, in parts that add up to it. See the view project_use.';
COMMENT ON COLUMN project_accounts.project IS 'The project.';
COMMENT ON COLUMN project_accounts.part IS 'A writer takes any part that is not locked, or adds one.';
COMMENT ON COLUMN project_accounts.changed_xid IS 'The transaction that last changed it, or the project''s limits or kept room.';
COMMENT ON COLUMN project_accounts.cpu IS 'By its placed, unfinished sandboxes.';
COMMENT ON COLUMN project_accounts.memory_mb IS 'Likewise.';
COMMENT ON COLUMN project_accounts.disk_mb IS 'Likewise.';
COMMENT ON COLUMN project_accounts.resources IS 'Likewise.';
COMMENT ON COLUMN project_accounts.sandboxes IS 'How many those are.';
COMMENT ON COLUMN project_accounts.queued IS 'How many are queued.';

INSERT INTO project_accounts (project, cpu, memory_mb, disk_mb, resources, sandboxes, queued)
SELECT project, cpu, memory_mb, disk_mb, custom.resources, count, 0
FROM (SELECT project, sum(cpu) AS cpu, sum(memory_mb) AS memory_mb,
             coalesce(sum(disk_mb), 0) AS disk_mb, count(*),
             array_agg(resources) FILTER (WHERE resources IS NOT NULL) AS wanted
      FROM sandboxes WHERE NOT has_ended(status) GROUP BY project) AS plain,
LATERAL (SELECT jsonb_object_agg(key, amount) AS resources
         FROM (SELECT key, sum(value::numeric) AS amount
               FROM unnest(wanted) AS one, jsonb_each(one) GROUP BY key) AS sums) AS custom;

-- A copy gets its row here when it ends. Until then the view sandbox_usage reads it from sandboxes.
CREATE TABLE ended_copies (
    sandbox_id text COLLATE "C" NOT NULL,
    fencing_token bigint NOT NULL,
    project text NOT NULL,
    agent_id text COLLATE "C" NOT NULL,
    cpu numeric NOT NULL,
    memory_mb bigint NOT NULL,
    disk_mb bigint,
    resources jsonb,
    metadata jsonb,
    started_at timestamptz NOT NULL,
    ended_at timestamptz NOT NULL,
    lost_during tstzmultirange
);
CREATE INDEX ended_copies_by_end ON ended_copies (ended_at);

COMMENT ON TABLE ended_copies IS 'What each copy reserved, and when. Tenure never removes a row; you may. See the view sandbox_usage.';
COMMENT ON COLUMN ended_copies.sandbox_id IS 'The sandbox.';
COMMENT ON COLUMN ended_copies.fencing_token IS 'The copy.';
COMMENT ON COLUMN ended_copies.project IS 'Its project.';
COMMENT ON COLUMN ended_copies.agent_id IS 'Its host.';
COMMENT ON COLUMN ended_copies.cpu IS 'Reserved.';
COMMENT ON COLUMN ended_copies.memory_mb IS 'Reserved.';
COMMENT ON COLUMN ended_copies.disk_mb IS 'Reserved.';
COMMENT ON COLUMN ended_copies.resources IS 'Reserved.';
COMMENT ON COLUMN ended_copies.metadata IS 'The sandbox''s, less any value of over 256 bytes.';
COMMENT ON COLUMN ended_copies.started_at IS 'Its placement.';
COMMENT ON COLUMN ended_copies.ended_at IS 'When it ended, or its sandbox left the host.';
COMMENT ON COLUMN ended_copies.lost_during IS 'The times at which its host was lost.';

ALTER TABLE former_holders ADD fenced_at timestamptz NOT NULL DEFAULT statement_timestamp();
COMMENT ON COLUMN former_holders.fenced_at IS 'When its last lease ended.';

ALTER TABLE events ADD project text;
ALTER TABLE events ALTER project SET STATISTICS 10;
COMMENT ON COLUMN events.project IS 'That of the sandbox or the quota; NULL for other events, and for those from before schema 15.';

ALTER TABLE event_numbering ADD pruned_xid xid8;
COMMENT ON COLUMN event_numbering.pruned_xid IS 'The latest transaction among the events that were last removed.';

-- Building it reads the whole table while hosts wait, so for a large one it is left to docs/upgrading.md.
DO $$ BEGIN
    IF pg_relation_size('events') < 256 << 20 THEN
        CREATE INDEX IF NOT EXISTS events_of_project ON events (project, id)
        WHERE id IS NOT NULL AND project IS NOT NULL;
    END IF;
END $$;
