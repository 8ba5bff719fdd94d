-- Ends an operation that requests may be waiting for. Answers with a notice for each urgent topic that
-- this transaction has changed, so they are woken at its commit, and not at the next poll. A last notice
-- names the transaction, so that the poll does not wake them again.
SELECT NULL, 'changed', topic
FROM (SELECT unnest(urgent_topics_of(e)) FROM events AS e
      WHERE e.xid = pg_current_xact_id_if_assigned()
      UNION ALL
      SELECT topic_of(c) FROM commands AS c
      WHERE c.changed_xid = pg_current_xact_id_if_assigned()) AS changed (topic)
WHERE topic IS NOT NULL
UNION ALL
SELECT NULL, 'announced', xid::text FROM pg_current_xact_id_if_assigned() AS xid WHERE xid IS NOT NULL
