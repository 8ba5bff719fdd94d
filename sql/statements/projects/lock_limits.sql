-- Waits for the project's placements that are under way: see lock_quota(). Answers nothing.
SELECT pg_advisory_xact_lock(7421, hashtext($1 -> 0 ->> 'name')), admit_controller()
