-- How many hosts are being refused, by any controller.
SELECT '', NULL, count(*)::text FROM hosts_being_refused()
