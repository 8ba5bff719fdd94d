-- Whether the brake is on, and its mode.
SELECT '', NULL, json_build_object('engaged', brake_engaged, 'mode', brake_mode)
FROM fleet WHERE only_row
