-- The versions from which and to which upgrade.sql went.
SELECT '', NULL, current_setting('tenure.plan')
