-- When a `replace` sandbox may be placed again, and switching a silent host off to allow it.

ALTER TABLE sandboxes ADD replace_when text;
ALTER TABLE sandboxes ALTER replace_when SET STATISTICS 10;
ALTER TABLE former_holders ADD confirmed_off boolean;
ALTER TABLE agents ADD has_unmanaged_work boolean NOT NULL DEFAULT false,
                   ADD heartbeat_clock_ms bigint NOT NULL DEFAULT 0;

COMMENT ON COLUMN sandboxes.replace_when IS 'confirmed or silent, whose copies never freeze; NULL for frozen, and for a keep sandbox.';
COMMENT ON COLUMN former_holders.confirmed_off IS 'It had been confirmed dead when the next holder came.';
COMMENT ON COLUMN agents.has_unmanaged_work IS 'It runs something besides its sandboxes, by the last heartbeat that could tell.';
COMMENT ON COLUMN agents.heartbeat_clock_ms IS 'The fleet clock at its last heartbeat.';

-- A target's values become a fence agent's options, and some agents put those on a command line
-- unquoted. So each is one word that cannot pass for a flag or a list.
CREATE TABLE power_fences (
    agent_id text COLLATE "C" PRIMARY KEY,
    ip text CHECK (ip ~ '^[A-Za-z0-9:][A-Za-z0-9:._/-]*$'),
    ipport integer CHECK (ipport BETWEEN 1 AND 65535),
    plug text CHECK (plug ~ '^[A-Za-z0-9:][A-Za-z0-9:._/-]*$'),
    attempt bigint,
    holder text COLLATE "C",
    until_ms bigint NOT NULL DEFAULT 0,
    failure text
);

COMMENT ON TABLE power_fences IS 'How to switch a host off, as an operator has said, and the attempt to. It holds no credentials.';
COMMENT ON COLUMN power_fences.agent_id IS 'The host.';
COMMENT ON COLUMN power_fences.ip IS 'Its management controller or power switch. With neither this nor a plug, it has no target.';
COMMENT ON COLUMN power_fences.ipport IS 'The port there.';
COMMENT ON COLUMN power_fences.plug IS 'Its outlet, or its name in a cloud.';
COMMENT ON COLUMN power_fences.attempt IS 'The generation that names the attempt under way; NULL if there is none.';
COMMENT ON COLUMN power_fences.holder IS 'The holder that the attempt is about; NULL if the target has changed since it began.';
COMMENT ON COLUMN power_fences.until_ms IS 'The fleet clock at which the attempt runs out or, after a failure, the next may begin.';
COMMENT ON COLUMN power_fences.failure IS 'Why the last attempt confirmed nothing.';
