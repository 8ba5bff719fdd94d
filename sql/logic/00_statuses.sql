-- What indexes are built on. This file alone is installed before the migrations, so it may name no
-- table. To change what a function here answers, rebuild its indexes in a migration.

CREATE OR REPLACE FUNCTION has_ended(status text) RETURNS boolean IMMUTABLE
RETURN status IN ('deleted', 'failed');
