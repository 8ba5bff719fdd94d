-- Ends an operation that requests may be waiting for. Answers with a notice for each topic that this
-- transaction has changed, so they are woken at its commit, and not at the next poll. Nobody is in a
-- hurry to hear that a sandbox is `starting`, so that is left for the poll.
SELECT NULL, 'changed', topic
FROM (SELECT unnest(topics_of(e)) FROM events AS e
      WHERE e.xid = pg_current_xact_id_if_assigned() AND e.detail ->> 'to' IS DISTINCT FROM 'starting'
      UNION ALL
      SELECT topic_of(c) FROM commands AS c
      WHERE c.changed_xid = pg_current_xact_id_if_assigned()) AS changed (topic)
WHERE topic IS NOT NULL
