-- Keeps one team's sandboxes from another's. An item names the project of its caller's token, or says
-- `all_projects` for a token that belongs to none. An item that does neither gets nothing.

CREATE OR REPLACE FUNCTION may_see(project text, all_projects boolean, s sandboxes)
RETURNS boolean IMMUTABLE LANGUAGE sql AS $$
    SELECT s.project = project OR (project IS NULL AND all_projects IS TRUE)
$$;

-- The project of a new sandbox. NULL, which the table refuses, for an item that says neither.
CREATE OR REPLACE FUNCTION project_for(project text, all_projects boolean) RETURNS text IMMUTABLE
RETURN coalesce(project, CASE WHEN all_projects THEN 'default' END);

-- For what belongs to a project and is no sandbox: its events, its usage and its quota.
CREATE OR REPLACE FUNCTION may_see_project(project text, all_projects boolean, owner text)
RETURNS boolean IMMUTABLE RETURN owner = project OR (project IS NULL AND all_projects IS TRUE);
