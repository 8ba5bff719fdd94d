-- Tokens that expire, and hosts that come and go.

ALTER TABLE tokens ADD expires_at timestamptz, ADD ephemeral boolean, ADD lapsed boolean;
ALTER TABLE agents ADD ephemeral boolean;
ALTER TABLE agents ALTER ephemeral SET STATISTICS 10;
ALTER TABLE fleet ADD forgotten_gen bigint;

CREATE INDEX tokens_expiring ON tokens (expires_at) WHERE expires_at IS NOT NULL AND revoked_at IS NULL;

COMMENT ON COLUMN tokens.expires_at IS 'When it stops working by itself; NULL for never.';
COMMENT ON COLUMN tokens.ephemeral IS 'The hosts that this join token admits are ephemeral.';
COMMENT ON COLUMN tokens.lapsed IS 'No operator revoked it: its host left or was gone, and may join again.';
COMMENT ON COLUMN agents.ephemeral IS 'It is forgotten once it is gone and empty.';
COMMENT ON COLUMN fleet.forgotten_gen IS 'The highest generation issued to any host that has been forgotten.';
