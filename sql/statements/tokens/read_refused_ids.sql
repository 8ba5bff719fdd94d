-- The hosts that any controller is refusing, as the keys of an object.
SELECT '', NULL, coalesce(json_object_agg(agent_id, true), '{}') FROM hosts_being_refused()
