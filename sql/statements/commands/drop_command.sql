-- Removes a command and its output once its caller has the answer or has gone. Answers nothing.
DELETE FROM commands AS c
USING json_to_recordset($1) AS r (command_id text)
WHERE c.id = r.command_id
