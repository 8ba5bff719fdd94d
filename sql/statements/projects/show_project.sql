-- A project as it has just been set.
SELECT '', NULL, project_document($1 -> 0 ->> 'name')
