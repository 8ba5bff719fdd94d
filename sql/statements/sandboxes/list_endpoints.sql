-- The endpoints of a project's serving sandboxes, whole, in our form or as Traefik's HTTP provider or
-- Prometheus's HTTP discovery takes them. 'unchanged', with no document, means that the cursor equals
-- `after`. OFFSET 0 has each row fetched by an index.
--
-- For Traefik each group is a service, on one port of each copy. Traefik ignores a configuration that
-- is empty, and would keep its last routes, so the middleware and the transport are always there. A
-- group and a domain are ids, which hold nothing that a rule could act on; they are quoted even so.
WITH request AS MATERIALIZED (
    SELECT r.*, project_for(r.project, r.all_projects) AS owner
    FROM json_to_recordset($1) AS r (key text, project text, all_projects boolean, "group" text,
                                     port integer, format text, domain text, after text)
), listed AS MATERIALIZED (
    SELECT s.id, s.project, s.group_name, s.owner_agent_id, s.fencing_token, e.port, e.address,
           e.port = coalesce(r.port, (s.ports -> 0)::integer) AS is_main
    FROM request AS r,
    LATERAL (SELECT sandbox_id FROM serving_sandboxes WHERE project = r.owner AND group_name = r."group"
             UNION ALL
             SELECT sandbox_id FROM serving_sandboxes WHERE project = r.owner AND r."group" IS NULL
             OFFSET 0) AS serving,
    LATERAL (SELECT * FROM sandboxes WHERE id = serving.sandbox_id OFFSET 0) AS s,
    jsonb_to_recordset(s.endpoints) AS e (port integer, address text)
    WHERE s.project = r.owner AND is_serving(s) AND e.port = coalesce(r.port, e.port)
      AND s.holder = (SELECT holder FROM agent_leases WHERE agent_id = s.owner_agent_id)
), services AS (
    SELECT name, coalesce(json_agg(json_build_object('url', 'http://' || address) ORDER BY address)
                          FILTER (WHERE address IS NOT NULL), '[]') AS servers
    FROM (SELECT group_name, address FROM listed WHERE is_main
          UNION ALL
          SELECT "group", NULL FROM request) AS named (name, address)
    WHERE name IS NOT NULL
    GROUP BY name
)
SELECT r.key, CASE WHEN made.cursor = r.after THEN 'unchanged' END, CASE
    WHEN made.cursor = r.after THEN NULL
    WHEN r.format = 'prometheus' THEN (
        SELECT coalesce(json_agg(json_build_object(
            'targets', json_build_array(address),
            'labels', json_build_object(
                '__meta_tenure_sandbox', id, '__meta_tenure_project', project,
                '__meta_tenure_group', coalesce(group_name, ''), '__meta_tenure_host', owner_agent_id,
                '__meta_tenure_port', port::text)) ORDER BY id, port), '[]')
        FROM listed)
    WHEN r.format = 'traefik' THEN (
        SELECT json_strip_nulls(json_build_object('http', json_build_object(
            'routers', json_object_agg(name, json_build_object(
                'rule', 'Host(' || to_json(name || '.' || r.domain)::text || ')', 'service', name,
                'middlewares', json_build_array('tenure')) ORDER BY name),
            'services', json_object_agg(name, json_build_object('loadBalancer', json_build_object(
                'servers', servers, 'serversTransport', 'tenure')) ORDER BY name),
            'middlewares', '{"tenure": {"retry": {"attempts": 3}}}'::json,
            'serversTransports', '{"tenure": {"forwardingTimeouts": {"dialTimeout": "2s"}}}'::json)))
        FROM services)
    ELSE (
        SELECT json_strip_nulls(json_build_object('cursor', made.cursor, 'items', coalesce(
            json_agg(json_build_object(
                'id', id, 'group', group_name, 'port', port, 'address', address,
                'owner_agent_id', owner_agent_id, 'fencing_token', fencing_token) ORDER BY id, port),
            '[]')))
        FROM listed)
    END
FROM request AS r,
     (SELECT short_digest(string_agg(concat_ws(' ', id, fencing_token, port, address), ','
                                     ORDER BY id, port), 16) AS cursor FROM listed) AS made
