-- Who barred a host, and why. Events say so too, but a bar can stand for longer than they are kept.

ALTER TABLE agent_leases ADD bar jsonb;
ALTER TABLE agent_leases ALTER bar SET STATISTICS 10;

COMMENT ON COLUMN agent_leases.bar IS 'When it was barred, by whom and why; NULL if it is not, or was by Tenure 0.1.0.';
