-- What people have done to each of some hosts, as an object by id. One that has gone is left out.
SELECT '', NULL, coalesce(json_object_agg(l.agent_id, json_strip_nulls(json_build_object(
    'barred', l.barred, 'confirmed_dead', l.confirmed_dead, 'bar', l.bar,
    'released', l.released_gen >= coalesce(l.term, 0), 'holds', holds_document(l.agent_id)))), '{}')
FROM json_array_elements_text($1 -> 0 -> 'ids') AS wanted (id)
JOIN agent_leases AS l ON l.agent_id = wanted.id
