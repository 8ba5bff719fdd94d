-- Withdraws an unclaimed command that is late, or whose copy can no longer take it, and answers why.
-- The row's lock orders this against a claim, so such a command is known not to have run.
DELETE FROM commands AS c
USING json_to_recordset($1) AS r (command_id text)
WHERE c.id = r.command_id AND c.claim_gen IS NULL
  AND (c.claim_by <= statement_timestamp() OR NOT EXISTS (
      SELECT FROM sandboxes AS s
      WHERE s.id = c.sandbox_id AND s.fencing_token = c.fencing_token AND takes_command(s, c.kind)))
RETURNING c.id,
          CASE WHEN c.claim_by <= statement_timestamp() THEN 'not_claimed' ELSE 'not_running' END,
          NULL
