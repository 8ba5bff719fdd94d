-- Requests wait on topics: 'host ID' for a work list, 'sandbox ID' for a start, 'command ID' for
-- output, 'endpoints PROJECT', and 'events' or 'events PROJECT'. The queue waits on 'room'. These say
-- which topics are changed by the writing of a row.

-- They are woken in this order, so a create's answer does not wait for a read of its host's work list.
CREATE OR REPLACE FUNCTION topics_of(e events) RETURNS text[] IMMUTABLE LANGUAGE sql AS $$
    SELECT ARRAY['events', 'sandbox ' || e.sandbox_id, 'host ' || e.agent_id,
                 'host ' || (e.detail ->> 'from_agent_id'), 'events ' || e.project,
                 CASE WHEN e.kind = 'sandbox_serving' THEN 'endpoints ' || e.project END,
                 CASE WHEN e.kind <> 'sandbox_status' OR has_ended(e.detail ->> 'to') THEN 'room' END]
$$;

CREATE OR REPLACE FUNCTION topic_of(c commands) RETURNS text IMMUTABLE LANGUAGE sql AS $$
    SELECT CASE WHEN c.claim_gen IS NULL THEN 'host ' || c.agent_id ELSE 'command ' || c.id END
$$;

-- Nobody is in a hurry to hear that a sandbox is `starting`, so that is left for the poll.
CREATE OR REPLACE FUNCTION is_announced(e events) RETURNS boolean IMMUTABLE LANGUAGE sql AS $$
    SELECT e.detail ->> 'to' IS DISTINCT FROM 'starting'
$$;
