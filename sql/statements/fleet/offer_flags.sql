-- Lets this controller's flags set the fleet's timers if they may, and records it if they disagree.
-- Answers with a notice of how many live controllers do.
WITH offered AS MATERIALIZED (
    SELECT controller, offer_flags(controller, is_starting)
    FROM json_to_recordset($1) AS r (controller text, is_starting boolean)
), noted AS MATERIALIZED (
    SELECT note_disagreement(controller) FROM offered
)
SELECT NULL, 'disagreeing',
       (SELECT count(*) FROM controllers AS c WHERE c.disagrees AND is_at_work(c))::text
FROM noted
