-- Hosts that keep dropping out and coming back: a sign of a bad link, or of too tight a threshold.
SELECT * FROM recent_flaps ORDER BY flaps DESC, agent_id LIMIT 50;
