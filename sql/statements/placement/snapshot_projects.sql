-- The projects whose use, limits or kept room the last read could not see.
SELECT project_document(changed.project), k.agent_id
FROM (SELECT DISTINCT project FROM project_accounts
      WHERE NOT pg_visible_in_snapshot(changed_xid, (SELECT current_setting('tenure.since')::pg_snapshot)))
     AS changed
LEFT JOIN kept_room AS k USING (project)
