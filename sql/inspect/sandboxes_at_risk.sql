-- Unfinished sandboxes whose owner may not write to them just now.
SELECT owner_agent_id, status, on_host_loss, count(*) AS sandboxes
FROM sandbox_ownership
WHERE NOT owner_may_write
GROUP BY owner_agent_id, status, on_host_loss
ORDER BY sandboxes DESC, owner_agent_id;
