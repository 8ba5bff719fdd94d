-- Lists ephemeral hosts that are gone and empty. It only proposes: forget.sql rechecks under the locks.
SELECT '', NULL, coalesce(json_agg(id), '[]')
FROM (SELECT a.id FROM agents AS a JOIN agent_leases AS l ON l.agent_id = a.id
      WHERE a.ephemeral AND a.stale_noted AND is_due_to_be_forgotten(a, l) LIMIT 1000) AS gone
