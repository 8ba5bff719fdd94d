-- Requests wait on topics: 'host ID' for a work list, 'sandbox ID' for a start, 'command ID' for
-- output, 'endpoints PROJECT', and 'events' or 'events PROJECT'. The queue waits on 'room'. These say
-- which topics are changed by the writing of a row.

CREATE OR REPLACE FUNCTION topics_of(e events) RETURNS text[] IMMUTABLE LANGUAGE sql AS $$
    SELECT ARRAY['events', 'sandbox ' || e.sandbox_id, 'host ' || e.agent_id,
                 'host ' || (e.detail ->> 'from_agent_id'), 'events ' || e.project,
                 CASE WHEN e.kind = 'sandbox_serving' THEN 'endpoints ' || e.project END,
                 CASE WHEN e.kind <> 'sandbox_status' OR has_ended(e.detail ->> 'to') THEN 'room' END]
$$;

CREATE OR REPLACE FUNCTION topic_of(c commands) RETURNS text IMMUTABLE LANGUAGE sql AS $$
    SELECT CASE WHEN c.claim_gen IS NULL THEN 'host ' || c.agent_id ELSE 'command ' || c.id END
$$;

-- Nobody is in a hurry to hear that a sandbox is `starting`, nor a host that it has started one. So
-- those topics are not woken at the commit, but by the poll, which takes many changes at once.
CREATE OR REPLACE FUNCTION is_left_for_poll(e events) RETURNS boolean IMMUTABLE LANGUAGE sql AS $$
    SELECT e.detail ->> 'to' = 'starting' OR (e.detail ->> 'from', e.detail ->> 'to') = ('starting', 'running')
$$;

CREATE OR REPLACE FUNCTION urgent_topics_of(e events) RETURNS text[] IMMUTABLE LANGUAGE sql AS $$
    SELECT CASE WHEN is_left_for_poll(e) IS NOT TRUE THEN topics_of(e)
                WHEN e.detail ->> 'to' = 'running' THEN array_remove(topics_of(e), 'host ' || e.agent_id) END
$$;
