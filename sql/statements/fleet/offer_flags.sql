-- Lets this controller's flags set the fleet's timers if they may, and records it if they disagree.
-- Answers nothing.
WITH offered AS MATERIALIZED (
    SELECT controller, offer_flags(controller, is_starting)
    FROM json_to_recordset($1) AS r (controller text, is_starting boolean)
)
SELECT note_disagreement(controller) FROM offered
