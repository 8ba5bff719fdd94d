-- Waits for the fleet's row, so that the next statement sees every earlier change of the timers.
SELECT FROM fleet WHERE only_row FOR NO KEY UPDATE
