openapi: 3.1.0
info:
  title: Tenure
  version: 0.1.0
  description: api.md says what the routes and fields mean. Lengths of strings are in bytes.
servers:
- {url: 'http://127.0.0.1:7420'}
security:
- {token: []}
- {}
paths:
  /v1/agents/{agent_id}/lease:
    post:
      summary: Take or renew the lease
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/LeaseRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Lease'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/agents/{agent_id}/heartbeat:
    post:
      summary: Replace the host's offer
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      requestBody:
        content:
          application/json: {schema: {$ref: '#/components/schemas/HeartbeatRequest'}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Heartbeat'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/agents/{agent_id}/lease/release:
    post:
      summary: End a term
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/ReleaseRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Applied'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/agents/{agent_id}/work:
    get:
      summary: Wait for the holder's work list
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      - {name: holder, in: query, schema: {type: string, maxLength: 256}}
      - name: after
        in: query
        schema: {type: string, minLength: 1, maxLength: 512}
      - {name: wait, in: query, schema: {type: string, default: 25s}}
      - {name: brief, in: query, schema: {type: boolean}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Work'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/agents/{agent_id}/sandboxes/{id}/status:
    post:
      summary: Write a sandbox's status
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      - {$ref: '#/components/parameters/id'}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/StatusRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Applied'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/agents/{agent_id}/inventory:
    post:
      summary: Report copies outside the work list
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      requestBody:
        content:
          application/json: {schema: {$ref: '#/components/schemas/InventoryRequest'}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Verdicts'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/agents/{agent_id}/commands/{command_id}/claim:
    post:
      summary: Claim a command
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      - {$ref: '#/components/parameters/command_id'}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/ClaimRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Claim'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/agents/{agent_id}/commands/{command_id}/output:
    post:
      summary: Send a command's output
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      - {$ref: '#/components/parameters/command_id'}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/OutputRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Applied'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/agents/{agent_id}/commands/{command_id}/result:
    post:
      summary: Send a command's result
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      - {$ref: '#/components/parameters/command_id'}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/ResultRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Applied'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/schedule:
    post:
      summary: Place a sandbox
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/SandboxRequest'}}}
      responses:
        '201':
          description: Created
          content: {application/json: {schema: {$ref: '#/components/schemas/Sandbox'}}}
        '200':
          description: OK
          content:
            application/json:
              schema:
                anyOf:
                - {$ref: '#/components/schemas/Sandbox'}
                - {$ref: '#/components/schemas/Explanation'}
        default: {$ref: '#/components/responses/Error'}
  /v1/sandboxes:
    post:
      summary: Place a sandbox and wait until it has run
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/SandboxRequest'}}}
      responses:
        '201':
          description: Created
          content: {application/json: {schema: {$ref: '#/components/schemas/Sandbox'}}}
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Sandbox'}}}
        default: {$ref: '#/components/responses/Error'}
    get:
      summary: List sandboxes
      parameters:
      - name: status
        in: query
        schema:
          enum: [creating, starting, running, paused, lost, stopping, deleted, failed]
      - {name: ended, in: query, schema: {type: boolean}}
      - {name: owner_agent_id, in: query, schema: {$ref: '#/components/schemas/Id'}}
      - name: template
        in: query
        schema: {type: string, minLength: 1, maxLength: 256}
      - name: region
        in: query
        schema: {type: string, minLength: 1, maxLength: 256}
      - name: limit
        in: query
        schema: {type: integer, minimum: 1, maximum: 1000, default: 100}
      - name: after
        in: query
        schema: {type: string, minLength: 1, maxLength: 512}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/SandboxPage'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/sandboxes/{id}:
    get:
      summary: Read a sandbox
      parameters:
      - {$ref: '#/components/parameters/id'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Sandbox'}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Stop a sandbox
      parameters:
      - {$ref: '#/components/parameters/id'}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /v1/sandboxes/{id}/exec:
    post:
      summary: Run a command
      parameters:
      - {$ref: '#/components/parameters/id'}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/ExecRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Exec'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/sandboxes/{id}/exec/stream:
    post:
      summary: Run a command and stream its output
      parameters:
      - {$ref: '#/components/parameters/id'}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/ExecRequest'}}}
      responses:
        '200': {description: OK, content: {text/event-stream: {}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/sandboxes/{id}/fs:
    put:
      summary: Write a file
      parameters:
      - {$ref: '#/components/parameters/id'}
      - name: path
        in: query
        required: true
        schema: {type: string, minLength: 1, maxLength: 4095}
      requestBody: {content: {application/octet-stream: {}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/File'}}}
        default: {$ref: '#/components/responses/Error'}
    get:
      summary: Read a file
      parameters:
      - {$ref: '#/components/parameters/id'}
      - name: path
        in: query
        required: true
        schema: {type: string, minLength: 1, maxLength: 4095}
      responses:
        '200': {description: OK, content: {application/octet-stream: {}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/sandboxes/{id}/logs:
    get:
      summary: Read the main process's output
      parameters:
      - {$ref: '#/components/parameters/id'}
      - {name: stream, in: query, schema: {enum: [stdout, stderr, both]}}
      - {name: follow, in: query, schema: {type: boolean}}
      responses:
        '200': {description: OK, content: {text/plain: {}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/sandboxes/{id}/lifecycle:
    get:
      summary: Read the lifetime
      parameters:
      - {$ref: '#/components/parameters/id'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Lifecycle'}}}
        default: {$ref: '#/components/responses/Error'}
    patch:
      summary: Change the lifetime
      parameters:
      - {$ref: '#/components/parameters/id'}
      requestBody:
        content:
          application/json: {schema: {$ref: '#/components/schemas/LifecycleRequest'}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Lifecycle'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/sandboxes/{id}/pause:
    post:
      summary: Pause
      parameters:
      - {$ref: '#/components/parameters/id'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Sandbox'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/sandboxes/{id}/resume:
    post:
      summary: Resume
      parameters:
      - {$ref: '#/components/parameters/id'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Sandbox'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/templates:
    get:
      summary: List default sizes
      parameters:
      - name: limit
        in: query
        schema: {type: integer, minimum: 1, maximum: 1000, default: 100}
      - name: after
        in: query
        schema: {type: string, minLength: 1, maxLength: 512}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/TemplatePage'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/agents:
    get:
      summary: List hosts
      parameters:
      - {name: stale, in: query, schema: {type: boolean}}
      - {name: fenced, in: query, schema: {type: boolean}}
      - {name: draining, in: query, schema: {type: boolean}}
      - name: region
        in: query
        schema: {type: string, minLength: 1, maxLength: 256}
      - {name: labels, in: query, schema: {type: string}}
      - name: limit
        in: query
        schema: {type: integer, minimum: 1, maximum: 1000, default: 100}
      - name: after
        in: query
        schema: {type: string, minLength: 1, maxLength: 512}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/HostPage'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/agents/{agent_id}:
    get:
      summary: Read a host
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Host'}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Forget a host
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /v1/fleet:
    get:
      summary: Summarise the fleet
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Fleet'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/explain:
    post:
      summary: Give each host's verdict on a request
      parameters:
      - name: limit
        in: query
        schema: {type: integer, minimum: 1, maximum: 1000, default: 1000}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/SandboxRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Explanation'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/brake:
    get:
      summary: Read the brake
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Brake'}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Set the brake's mode
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/BrakeRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Brake'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/orphans:
    get:
      summary: List orphans
      parameters:
      - {name: agent_id, in: query, schema: {$ref: '#/components/schemas/Id'}}
      - name: limit
        in: query
        schema: {type: integer, minimum: 1, maximum: 1000, default: 100}
      - name: after
        in: query
        schema: {type: string, minLength: 1, maxLength: 512}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/OrphanPage'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/events:
    get:
      summary: Read or stream history
      parameters:
      - name: after
        in: query
        schema: {type: integer, minimum: 0, maximum: 9200000000000000000}
      - {name: last, in: query, schema: {type: integer, minimum: 0, maximum: 1000}}
      - {name: agent_id, in: query, schema: {$ref: '#/components/schemas/Id'}}
      - {name: sandbox_id, in: query, schema: {$ref: '#/components/schemas/Id'}}
      - {name: kind, in: query, schema: {$ref: '#/components/schemas/Id'}}
      - {name: sandboxes, in: query, schema: {type: boolean}}
      - name: limit
        in: query
        schema: {type: integer, minimum: 1, maximum: 1000, default: 100}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Events'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/audit:
    get:
      summary: Check the promises
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Audit'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/advice:
    get:
      summary: Give the odds of other TTLs
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Advice'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/standing:
    get:
      summary: List hosts, worst first
      parameters:
      - name: verdict
        in: query
        schema:
          enum: [draining, stale_heartbeat, expired_lease, constraint, missing_artifact, insufficient_capacity, eligible]
      - name: search
        in: query
        schema: {type: string, minLength: 1, maxLength: 256}
      - name: limit
        in: query
        schema: {type: integer, minimum: 1, maximum: 1000, default: 100}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Standings'}}}
        default: {$ref: '#/components/responses/Error'}
  /metrics:
    get:
      summary: Metrics for Prometheus
      responses:
        '200': {description: OK, content: {text/plain: {}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/agents/{agent_id}/drain:
    post:
      summary: Take a drain hold
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/DrainRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Host'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/agents/{agent_id}/undrain:
    post:
      summary: Lift a drain hold
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/UndrainRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Host'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/agents/{agent_id}/fence:
    post:
      summary: End the lease and bar a new one
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/ReasonRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Host'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/agents/{agent_id}/unfence:
    post:
      summary: Lift the bar
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/ReasonRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Host'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/agents/{agent_id}/confirm-dead:
    post:
      summary: Bar a host and reclaim it now
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/ReasonRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Host'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/orphans/adopt:
    post:
      summary: Adopt orphans
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/OrphanRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Sweep'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/orphans/stop:
    post:
      summary: Stop orphans
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/OrphanRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Sweep'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/templates/{name}:
    put:
      summary: Define default sizes
      parameters:
      - {$ref: '#/components/parameters/name'}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/TemplateRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Template'}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Remove default sizes
      parameters:
      - {$ref: '#/components/parameters/name'}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /v1/agents/{agent_id}/join:
    post:
      summary: Get a new host its token
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/JoinRequest'}}}
      responses:
        '201':
          description: Created
          content: {application/json: {schema: {$ref: '#/components/schemas/Token'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/tokens:
    post:
      summary: Make a token
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/TokenRequest'}}}
      responses:
        '201':
          description: Created
          content: {application/json: {schema: {$ref: '#/components/schemas/Token'}}}
        default: {$ref: '#/components/responses/Error'}
    get:
      summary: List tokens
      parameters:
      - name: limit
        in: query
        schema: {type: integer, minimum: 1, maximum: 1000, default: 100}
      - name: after
        in: query
        schema: {type: string, minLength: 1, maxLength: 512}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/TokenPage'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/tokens/{name}:
    delete:
      summary: Revoke a token
      parameters:
      - {$ref: '#/components/parameters/name'}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /:
    get:
      summary: The status page
      security: []
      responses:
        '200': {description: OK, content: {text/html: {}}}
        default: {$ref: '#/components/responses/Error'}
  /page.css:
    get:
      summary: The status page's style
      security: []
      responses:
        '200': {description: OK, content: {text/css: {}}}
        default: {$ref: '#/components/responses/Error'}
  /page.js:
    get:
      summary: The status page's script
      security: []
      responses:
        '200': {description: OK, content: {text/javascript: {}}}
        default: {$ref: '#/components/responses/Error'}
  /healthz:
    get:
      summary: Whether the loop turns
      security: []
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Status'}}}
        default: {$ref: '#/components/responses/Error'}
  /readyz:
    get:
      summary: Whether the database takes writes
      security: []
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Status'}}}
        default: {$ref: '#/components/responses/Error'}
  /version:
    get:
      summary: The program's version
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Version'}}}
        default: {$ref: '#/components/responses/Error'}
components:
  securitySchemes: {token: {type: http, scheme: bearer}}
  parameters:
    agent_id:
      name: agent_id
      in: path
      required: true
      schema: {$ref: '#/components/schemas/Id'}
    id:
      name: id
      in: path
      required: true
      schema: {$ref: '#/components/schemas/Id'}
    command_id:
      name: command_id
      in: path
      required: true
      schema: {$ref: '#/components/schemas/Id'}
    name:
      name: name
      in: path
      required: true
      schema: {$ref: '#/components/schemas/Id'}
  responses:
    Error:
      description: What is wrong, and what to do
      content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
  schemas:
    Id: {type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$'}
    Error:
      type: object
      properties:
        error: {type: string}
        code: {type: string}
        detail: {type: string}
        excluded: {$ref: '#/components/schemas/Excluded'}
        nearest_miss: {$ref: '#/components/schemas/Miss'}
    Excluded:
      type: object
      properties:
        draining: {type: integer}
        stale_heartbeat: {type: integer}
        expired_lease: {type: integer}
        constraint: {type: integer}
        missing_artifact: {type: integer}
        insufficient_capacity: {type: integer}
    Miss:
      type: object
      properties: {id: {type: string}, reason: {type: string}, detail: {type: string}}
    Sandbox:
      type: object
      properties:
        id: {type: string}
        status: {type: string}
        owner_agent_id: {type: string}
        lease_gen: {type: integer}
        fencing_token: {type: integer}
        project: {type: string}
        template: {type: string}
        cpu: {type: number}
        memory_mb: {type: integer}
        resources: {type: object}
        region: {type: string}
        labels: {type: object}
        stream_memory: {type: boolean}
        command: {type: [string, array]}
        env: {type: object}
        ttl_seconds: {type: number}
        persistent: {type: boolean}
        on_host_loss: {type: string}
        grace_seconds: {type: number}
        metadata: {type: object}
        adopted: {type: boolean}
        moves: {type: integer}
        exit_code: {type: integer}
        boot_ms: {type: integer}
        detail: {type: string}
        cause: {type: string}
        created_at: {type: string, format: date-time}
        started_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}
    Host:
      type: object
      properties:
        id: {type: string}
        region: {type: string}
        stale: {type: boolean}
        fenced: {type: boolean}
        draining: {type: boolean}
        barred: {type: boolean}
        confirmed_dead: {type: boolean}
        released: {type: boolean}
        heartbeat_at: {type: string, format: date-time}
        heartbeat_age_seconds: {type: number}
        lease_gen: {type: integer}
        term: {type: integer}
        expires_at: {type: string, format: date-time}
        lease_remaining_seconds: {type: number}
        cpu_total: {type: number}
        cpu_used: {type: number}
        memory_mb_total: {type: integer}
        memory_mb_used: {type: integer}
        net_slots_total: {type: integer}
        net_slots_used: {type: integer}
        resources: {type: object}
        resources_used: {type: object}
        labels: {type: object}
        artifacts: {type: array, items: {type: string}}
        stream_memory: {type: boolean}
        can_freeze: {type: boolean}
        sandboxes: {type: integer}
        holds: {type: array, items: {$ref: '#/components/schemas/Hold'}}
    Hold:
      type: object
      properties:
        name: {type: string}
        reason: {type: string}
        move: {type: boolean}
        deadline: {type: string, format: date-time}
        actor: {type: string}
        by_host: {type: boolean}
        created_at: {type: string, format: date-time}
    Lease:
      type: object
      properties:
        lease_gen: {type: integer}
        term: {type: integer}
        ttl_ms: {type: integer}
        interval_ms: {type: integer}
        expires_at: {type: string, format: date-time}
        ignored: {type: array, items: {type: string}}
    Heartbeat:
      type: object
      properties:
        draining: {type: boolean}
        fenced: {type: boolean}
        interval_ms: {type: integer}
        ignored: {type: array, items: {type: string}}
    Applied:
      type: object
      properties:
        applied: {type: boolean}
        reason: {type: string}
        status: {type: string}
        fencing_token: {type: integer}
        ignored: {type: array, items: {type: string}}
    Work:
      type: object
      properties:
        term: {type: [integer, 'null']}
        cursor: {type: string}
        sandboxes: {type: array, items: {$ref: '#/components/schemas/Sandbox'}}
        commands: {type: array, items: {$ref: '#/components/schemas/Command'}}
    Command:
      type: object
      properties:
        id: {type: string}
        sandbox_id: {type: string}
        fencing_token: {type: integer}
        kind: {type: string}
    Claim:
      type: object
      properties:
        applied: {type: boolean}
        reason: {type: string}
        cmd: {type: string}
        timeout_seconds: {type: number}
        stream: {type: boolean}
        path: {type: string}
        data: {type: string}
        max_output_bytes: {type: integer}
    Verdicts:
      type: object
      properties:
        applied: {type: boolean}
        reason: {type: string}
        verdicts: {type: array, items: {$ref: '#/components/schemas/Verdict'}}
    Verdict:
      type: object
      properties:
        id: {type: string}
        fencing_token: {type: integer}
        verdict: {type: string}
    Exec:
      type: object
      properties:
        stdout: {type: string}
        stderr: {type: string}
        exit_code: {type: integer}
        duration_ms: {type: integer}
        timed_out: {type: boolean}
        truncated: {type: boolean}
    File:
      type: object
      properties: {path: {type: string}, bytes: {type: integer}}
    Lifecycle:
      type: object
      properties:
        ttl_seconds: {type: number}
        persistent: {type: boolean}
        expires_at: {type: string, format: date-time}
    Template:
      type: object
      properties: {name: {type: string}, cpu: {type: number}, memory_mb: {type: integer}}
    Explanation:
      type: object
      properties:
        owner_agent_id: {type: [string, 'null']}
        eligible: {type: integer}
        excluded: {$ref: '#/components/schemas/Excluded'}
        nearest_miss: {$ref: '#/components/schemas/Miss'}
        candidates: {type: array, items: {$ref: '#/components/schemas/Candidate'}}
        hosts: {type: array, items: {$ref: '#/components/schemas/Candidate'}}
    Candidate:
      type: object
      properties:
        id: {type: string}
        score: {type: number}
        verdict: {type: string}
        detail: {type: string}
    Brake:
      type: object
      properties:
        engaged: {type: boolean}
        mode: {type: string}
        counted: {type: integer}
        silent: {type: integer}
    Fleet:
      type: object
      properties:
        version: {type: string}
        hosts: {type: object}
        excluded: {$ref: '#/components/schemas/Excluded'}
        sandboxes: {type: object}
        orphans: {type: integer}
        brake: {$ref: '#/components/schemas/Brake'}
        timing: {type: object}
    Orphan:
      type: object
      properties:
        agent_id: {type: string}
        id: {type: string}
        fencing_token: {type: integer}
        cpu: {type: number}
        memory_mb: {type: integer}
        stop_requested: {type: boolean}
        first_seen_at: {type: string, format: date-time}
    Sweep:
      type: object
      properties: {applied: {type: integer}, refused: {type: array, items: {type: object}}}
    Event:
      type: object
      properties:
        id: {type: integer}
        at: {type: string, format: date-time}
        kind: {type: string}
        agent_id: {type: string}
        sandbox_id: {type: string}
        lease_gen: {type: integer}
        cause: {type: string}
        actor: {type: string}
        detail: {type: object}
    Events:
      type: object
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Event'}}
        next: {type: integer}
    Audit:
      type: object
      properties:
        ok: {type: boolean}
        checks: {type: array, items: {$ref: '#/components/schemas/Check'}}
    Check:
      type: object
      properties:
        name: {type: string}
        promise: {type: integer}
        violations: {type: integer}
        examples: {type: array, items: {type: string}}
    Advice:
      type: object
      properties:
        hosts: {type: integer}
        renew_interval_ms: {type: integer}
        observed_ms: {type: integer}
        silences: {type: integer}
        longest_seconds: {type: number}
        enough_data: {type: boolean}
        ttls: {type: array, items: {$ref: '#/components/schemas/Odds'}}
    Odds:
      type: object
      properties:
        ttl_ms: {type: integer}
        current: {type: boolean}
        hosts_fenced: {type: integer}
        wrong_fences: {type: integer}
        wrong_fences_per_day: {type: number}
        detection_seconds: {type: number}
        writes_per_second: {type: number}
        writes_per_second_at_same_ratio: {type: number}
    Standings:
      type: object
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Standing'}}
        matched: {type: integer}
    Standing:
      type: object
      properties:
        id: {type: string}
        region: {type: string}
        verdict: {type: string}
        detail: {type: string}
        stale: {type: boolean}
        fenced: {type: boolean}
        draining: {type: boolean}
        heartbeat_age_seconds: {type: number}
        lease_remaining_seconds: {type: number}
        sandboxes: {type: integer}
        cpu_free: {type: number}
        memory_mb_free: {type: integer}
    Token:
      type: object
      properties:
        name: {type: string}
        role: {type: string}
        agent_id: {type: string}
        project: {type: string}
        created_at: {type: string, format: date-time}
        revoked_at: {type: string, format: date-time}
        token: {type: string}
    Status:
      type: object
      properties: {status: {type: string}}
    Version:
      type: object
      properties: {version: {type: string}}
    SandboxPage:
      type: object
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Sandbox'}}
        next: {type: [string, 'null']}
    HostPage:
      type: object
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Host'}}
        next: {type: [string, 'null']}
    TemplatePage:
      type: object
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Template'}}
        next: {type: [string, 'null']}
    OrphanPage:
      type: object
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Orphan'}}
        next: {type: [string, 'null']}
    TokenPage:
      type: object
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Token'}}
        next: {type: [string, 'null']}
    CopyRequest:
      type: object
      properties:
        id: {$ref: '#/components/schemas/Id'}
        fencing_token: {type: integer, minimum: 0, maximum: 9000000000000000}
        cpu: {type: number, minimum: 0, maximum: 1000000}
        memory_mb: {type: integer, minimum: 0, maximum: 1000000000}
      required: [id]
    LeaseRequest:
      type: object
      properties:
        holder: {type: string, maxLength: 256}
        lease_gen: {type: integer, minimum: 0, maximum: 9200000000000000000}
    HeartbeatRequest:
      type: object
      properties:
        holder: {type: string, maxLength: 256}
        cpu_total: {type: number, minimum: 0, maximum: 1000000}
        memory_mb_total: {type: integer, minimum: 0, maximum: 1000000000}
        cpu_used: {type: number, minimum: 0, maximum: 1000000}
        memory_mb_used: {type: integer, minimum: 0, maximum: 1000000000}
        cpu_managed: {type: number, minimum: 0, maximum: 1000000}
        memory_mb_managed: {type: integer, minimum: 0, maximum: 1000000000}
        net_slots_total: {type: integer, minimum: 0, maximum: 1000000000}
        net_slots_used: {type: integer, minimum: 0, maximum: 1000000000}
        net_slots_managed: {type: integer, minimum: 0, maximum: 1000000000}
        region: {type: string, minLength: 0, maxLength: 256}
        stream_memory: {type: boolean}
        can_freeze: {type: boolean}
        artifacts: {type: array, maxItems: 4096, items: {type: string}}
        labels: {type: object, maxProperties: 256, additionalProperties: {type: string}}
        resources: {type: object, maxProperties: 64, additionalProperties: {type: number}}
        renew_latency_ms: {type: number, minimum: 0, maximum: 1000000000}
      required: [cpu_total, memory_mb_total]
    ReleaseRequest:
      type: object
      properties:
        holder: {type: string, maxLength: 256}
        lease_gen: {type: integer, minimum: 0, maximum: 9200000000000000000}
      required: [lease_gen]
    StatusRequest:
      type: object
      properties:
        holder: {type: string, maxLength: 256}
        status:
          enum: [creating, starting, running, paused, lost, stopping, deleted, failed]
        lease_gen: {type: integer, minimum: 0, maximum: 9200000000000000000}
        fencing_token: {type: integer, minimum: 0, maximum: 9200000000000000000}
        exit_code: {type: integer, minimum: -2147483648, maximum: 2147483647}
        detail: {type: string, minLength: 0, maxLength: 4096}
      required: [status, lease_gen]
    InventoryRequest:
      type: object
      properties:
        holder: {type: string, maxLength: 256}
        lease_gen: {type: integer, minimum: 0, maximum: 9200000000000000000}
        sandboxes:
          type: array
          maxItems: 16384
          items: {$ref: '#/components/schemas/CopyRequest'}
      required: [lease_gen, sandboxes]
    ClaimRequest:
      type: object
      properties:
        holder: {type: string, maxLength: 256}
        lease_gen: {type: integer, minimum: 0, maximum: 9200000000000000000}
        attempt: {type: string, minLength: 1, maxLength: 256}
      required: [lease_gen]
    OutputRequest:
      type: object
      properties:
        holder: {type: string, maxLength: 256}
        lease_gen: {type: integer, minimum: 0, maximum: 9200000000000000000}
        seq: {type: integer, minimum: 1, maximum: 1000000000}
        stream: {enum: [stdout, stderr], default: stdout}
        data: {type: string, contentEncoding: base64}
      required: [lease_gen, seq]
    ResultRequest:
      type: object
      properties:
        holder: {type: string, maxLength: 256}
        lease_gen: {type: integer, minimum: 0, maximum: 9200000000000000000}
        exit_code: {type: integer, minimum: -2147483648, maximum: 2147483647}
        duration_ms: {type: number, minimum: 0, maximum: 1000000000}
        timed_out: {type: boolean}
        truncated: {type: boolean}
        stdout: {type: string, contentEncoding: base64}
        stderr: {type: string, contentEncoding: base64}
        bytes: {type: integer, minimum: 0, maximum: 1000000000}
        error: {type: string, minLength: 0, maxLength: 8192}
        code: {$ref: '#/components/schemas/Id'}
      required: [lease_gen]
    SandboxRequest:
      type: object
      properties:
        id: {$ref: '#/components/schemas/Id'}
        template: {type: string, minLength: 1, maxLength: 256}
        cpu: {type: number, minimum: 0.001, maximum: 1000000}
        memory_mb: {type: integer, minimum: 1, maximum: 1000000000}
        resources: {type: object, maxProperties: 64, additionalProperties: {type: number}}
        region: {type: string, minLength: 1, maxLength: 256}
        labels: {type: object, maxProperties: 256, additionalProperties: {type: string}}
        stream_memory: {type: boolean}
        command: {type: [string, array], items: {type: string}}
        env: {type: object, maxProperties: 1024, additionalProperties: {type: string}}
        ttl_seconds: {type: number, minimum: 0.001, maximum: 315360000}
        persistent: {type: boolean}
        on_host_loss: {enum: [keep, replace], default: keep}
        grace_seconds: {type: number, minimum: 0, maximum: 315360000}
        metadata: {type: object, maxProperties: 256, additionalProperties: {type: string}}
        dry_run: {type: boolean}
    ExecRequest:
      type: object
      properties:
        cmd: {type: string, minLength: 1, maxLength: 131000}
        timeout_seconds: {type: number, minimum: 0.001, maximum: 3600, default: 60}
        encoding: {enum: [text, base64], default: text}
      required: [cmd]
    LifecycleRequest:
      type: object
      properties:
        ttl_seconds: {type: number, minimum: 0.001, maximum: 315360000}
        persistent: {type: boolean}
    DrainRequest:
      type: object
      properties:
        hold: {type: string, minLength: 1, maxLength: 128, default: default}
        reason: {type: string, minLength: 0, maxLength: 1024}
        register: {type: boolean, default: false}
        move: {type: boolean}
        deadline_seconds: {type: number, minimum: 0, maximum: 315360000}
    UndrainRequest:
      type: object
      properties:
        hold: {type: string, minLength: 1, maxLength: 128, default: default}
        reason: {type: string, minLength: 0, maxLength: 1024}
    ReasonRequest:
      type: object
      properties: {reason: {type: string, minLength: 0, maxLength: 1024}}
    BrakeRequest:
      type: object
      properties:
        mode: {enum: [auto, hold, release]}
        reason: {type: string, minLength: 0, maxLength: 1024}
      required: [mode]
    OrphanRequest:
      type: object
      properties:
        agent_id: {$ref: '#/components/schemas/Id'}
        id: {$ref: '#/components/schemas/Id'}
        all: {type: boolean}
    TemplateRequest:
      type: object
      properties:
        cpu: {type: number, minimum: 0.001, maximum: 1000000, default: 1}
        memory_mb: {type: integer, minimum: 1, maximum: 1000000000, default: 512}
    JoinRequest:
      type: object
      properties: {holder: {type: string, maxLength: 256}}
    TokenRequest:
      type: object
      properties:
        role: {enum: [admin, operator, client, read-only, host, join]}
        name: {$ref: '#/components/schemas/Id'}
        agent_id: {$ref: '#/components/schemas/Id'}
        project: {$ref: '#/components/schemas/Id'}
      required: [role]
