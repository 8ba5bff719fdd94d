-- Restarting a main process in place, and giving it time to stop.

ALTER TABLE sandboxes ADD restart text, ADD stop_grace_seconds numeric, ADD exits integer,
                      ADD last_exit jsonb, ADD restarts integer, ADD restarted_at timestamptz;
ALTER TABLE sandboxes ALTER restart SET STATISTICS 10, ALTER stop_grace_seconds SET STATISTICS 10,
                      ALTER exits SET STATISTICS 10, ALTER last_exit SET STATISTICS 0,
                      ALTER restarts SET STATISTICS 10, ALTER restarted_at SET STATISTICS 10;

COMMENT ON COLUMN sandboxes.restart IS 'When its main process is started again: on_failure or always; never or NULL for neither.';
COMMENT ON COLUMN sandboxes.stop_grace_seconds IS 'From SIGTERM to the kill; NULL for the default.';
COMMENT ON COLUMN sandboxes.exits IS 'Of this copy''s main process, counting those that call for a restart; NULL for none.';
COMMENT ON COLUMN sandboxes.last_exit IS 'The last of those: exit_code, reason and at.';
COMMENT ON COLUMN sandboxes.restarts IS 'Of this copy''s main process; one fewer than exits while it waits for the next.';
COMMENT ON COLUMN sandboxes.restarted_at IS 'When the last of those was reported.';
