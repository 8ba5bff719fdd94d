-- An operator's choice of mode. A release covers one incident: the present one, or else the next.
WITH changed AS (
    UPDATE fleet
    SET brake_mode = $1 -> 0 ->> 'mode', braked_ms = 0,
        brake_rearms = $1 -> 0 ->> 'mode' = 'release' AND (brake_engaged OR brake_rearms)
    WHERE only_row
    RETURNING brake_mode, brake_engaged
)
INSERT INTO events (kind, cause, actor, detail)
SELECT 'brake', 'operator', $1 -> 0 ->> 'actor', jsonb_strip_nulls(jsonb_build_object(
    'engaged', brake_engaged, 'mode', brake_mode, 'reason', $1 -> 0 ->> 'reason'))
FROM changed
