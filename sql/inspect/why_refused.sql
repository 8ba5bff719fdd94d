-- Creates are being refused: how many hosts are out for each reason, and a few of them.
SELECT verdict, count(*) AS hosts, (array_agg(id ORDER BY id))[:5] AS for_example
FROM host_standing
GROUP BY verdict
ORDER BY hosts DESC, verdict;
