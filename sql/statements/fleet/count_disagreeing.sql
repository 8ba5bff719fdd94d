-- Answers with a notice of how many live controllers have flags that are not the fleet's timers.
SELECT NULL, 'disagreeing', count(*)::text FROM controllers AS c WHERE c.disagrees AND is_at_work(c)
