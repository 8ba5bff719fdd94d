-- What could still be placed in each region, and the most that one sandbox could have.
SELECT s.region, count(*) AS hosts, sum(cpu_free) AS cpu_free, max(cpu_free) AS most_cpu,
       sum(memory_mb_free) AS memory_mb_free, max(memory_mb_free) AS most_memory_mb,
       sum(greatest(disk_mb_free, 0)) AS disk_mb_free, max(disk_mb_free) AS most_disk_mb
FROM host_standing AS s JOIN host_capacity USING (id)
WHERE NOT (stale OR fenced OR draining)
GROUP BY s.region
ORDER BY s.region;
