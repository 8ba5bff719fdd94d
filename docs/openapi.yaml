openapi: 3.1.0
info:
  title: Tenure
  version: 0.2.0
  description: >-
    api.md says what the routes and fields mean. Lengths of strings are in bytes. A reply leaves out
    a member that has no value, unless its type allows null, so only those under `required` are
    always there. A later version may add members to a reply and words to an enum, and a client
    should tolerate both.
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
      - {name: changes, in: query, schema: {type: boolean}}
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
          content: {application/json: {schema: {$ref: '#/components/schemas/StatusWrite'}}}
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
  /v1/agents/{agent_id}/orphans/{id}:
    post:
      summary: Describe an orphan, when a verdict asks
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      - {$ref: '#/components/parameters/id'}
      requestBody:
        content:
          application/json: {schema: {$ref: '#/components/schemas/DescriptionRequest'}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Described'}}}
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
  /v1/streams/{id}:
    get:
      summary: A host's end of a stream, with the claim's ticket as its bearer token
      parameters:
      - {$ref: '#/components/parameters/id'}
      responses:
        '101': {description: Frames follow. host-protocol.md has them.}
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
                - {$ref: '#/components/schemas/DryRun'}
        '202':
          description: Queued
          content: {application/json: {schema: {$ref: '#/components/schemas/Sandbox'}}}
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
        '202':
          description: Queued
          content: {application/json: {schema: {$ref: '#/components/schemas/Sandbox'}}}
        default: {$ref: '#/components/responses/Error'}
    get:
      summary: List sandboxes
      parameters:
      - name: status
        in: query
        schema: {$ref: '#/components/schemas/SandboxStatus'}
      - {name: ended, in: query, schema: {type: boolean}}
      - {name: project, in: query, schema: {$ref: '#/components/schemas/Id'}}
      - {name: group, in: query, schema: {$ref: '#/components/schemas/Id'}}
      - name: search
        in: query
        description: Part of the id, in either case.
        schema: {type: string, minLength: 1, maxLength: 256}
      - name: metadata
        in: query
        description: key=value,key=value
        schema: {type: string}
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
        schema: {type: string, minLength: 1, maxLength: 8000}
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
        '201':
          description: It is detached, and has started
          content: {application/json: {schema: {$ref: '#/components/schemas/ExecRecord'}}}
        default: {$ref: '#/components/responses/Error'}
    get:
      summary: Run a command, with input or a terminal
      parameters:
      - {$ref: '#/components/parameters/id'}
      responses:
        '101': {description: A WebSocket. streams.md has its messages.}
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
  /v1/sandboxes/{id}/execs:
    get:
      summary: List the execs that have an id
      parameters:
      - {$ref: '#/components/parameters/id'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/ExecList'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/sandboxes/{id}/execs/{exec_id}:
    get:
      summary: Read an exec's record and recent output
      parameters:
      - {$ref: '#/components/parameters/id'}
      - {$ref: '#/components/parameters/exec_id'}
      - {name: encoding, in: query, schema: {enum: [text, base64], default: text}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/ExecRecord'}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Kill an exec and forget it
      parameters:
      - {$ref: '#/components/parameters/id'}
      - {$ref: '#/components/parameters/exec_id'}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /v1/sandboxes/{id}/execs/{exec_id}/signal:
    post:
      summary: Signal an exec
      parameters:
      - {$ref: '#/components/parameters/id'}
      - {$ref: '#/components/parameters/exec_id'}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/SignalRequest'}}}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /v1/sandboxes/{id}/execs/{exec_id}/attach:
    get:
      summary: Attach to an exec
      parameters:
      - {$ref: '#/components/parameters/id'}
      - {$ref: '#/components/parameters/exec_id'}
      responses:
        '101': {description: A WebSocket. streams.md has its messages.}
        default: {$ref: '#/components/responses/Error'}
  /v1/sandboxes/{id}/forward:
    get:
      summary: Connect to a port in the sandbox
      parameters:
      - {$ref: '#/components/parameters/id'}
      - {name: port, in: query, required: true, schema: {type: integer, minimum: 1, maximum: 65535}}
      responses:
        '101': {description: A WebSocket. streams.md has its messages.}
        default: {$ref: '#/components/responses/Error'}
  /v1/sandboxes/{id}/fs:
    put:
      summary: Write a file, or unpack a tree
      parameters:
      - {$ref: '#/components/parameters/id'}
      - name: path
        in: query
        required: true
        schema: {type: string, minLength: 1, maxLength: 4095}
      - {name: format, in: query, schema: {enum: [tar]}}
      - {name: mode, in: query, description: In octal, schema: {type: string, maxLength: 5}}
      requestBody: {content: {application/octet-stream: {}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/File'}}}
        default: {$ref: '#/components/responses/Error'}
    get:
      summary: Read a file, or pack a tree
      parameters:
      - {$ref: '#/components/parameters/id'}
      - name: path
        in: query
        required: true
        schema: {type: string, minLength: 1, maxLength: 4095}
      - {name: format, in: query, schema: {enum: [tar]}}
      responses:
        '200': {description: OK, content: {application/octet-stream: {}, application/x-tar: {}}}
        '206': {description: The Range that was asked for, content: {application/octet-stream: {}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Remove a file or a directory
      parameters:
      - {$ref: '#/components/parameters/id'}
      - name: path
        in: query
        required: true
        schema: {type: string, minLength: 1, maxLength: 4095}
      - {name: recursive, in: query, schema: {type: boolean}}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /v1/sandboxes/{id}/kept-files:
    delete:
      summary: Free the kept files of an ended sandbox
      parameters:
      - {$ref: '#/components/parameters/id'}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /v1/sandboxes/{id}/fs/dir:
    get:
      summary: List a directory
      parameters:
      - {$ref: '#/components/parameters/id'}
      - name: path
        in: query
        required: true
        schema: {type: string, minLength: 1, maxLength: 4095}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Directory'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/sandboxes/{id}/fs/stat:
    get:
      summary: Describe a file
      parameters:
      - {$ref: '#/components/parameters/id'}
      - name: path
        in: query
        required: true
        schema: {type: string, minLength: 1, maxLength: 4095}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Entry'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/sandboxes/{id}/logs:
    get:
      summary: Read or follow the main process's output
      parameters:
      - {$ref: '#/components/parameters/id'}
      - {name: stream, in: query, schema: {enum: [stdout, stderr, both]}}
      - {name: follow, in: query, schema: {type: boolean}}
      - {name: offset, in: query, schema: {type: integer, minimum: 0}}
      responses:
        '200': {description: OK, content: {text/plain: {}, text/event-stream: {}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/sandboxes/{id}/stats:
    get:
      summary: See what a sandbox uses
      parameters:
      - {$ref: '#/components/parameters/id'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Stats'}}}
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
  /v1/sandboxes/{id}/wait:
    get:
      summary: Wait until a sandbox has ended
      parameters:
      - {$ref: '#/components/parameters/id'}
      - {name: timeout, in: query, description: A duration such as 30s, schema: {type: string}}
      responses:
        '200':
          description: It has ended
          content: {application/json: {schema: {$ref: '#/components/schemas/Sandbox'}}}
        '202':
          description: It has not ended within the timeout
          content: {application/json: {schema: {$ref: '#/components/schemas/Sandbox'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/sandboxes/{id}/queue:
    get:
      summary: Say where a sandbox is in the queue, and what it waits for
      parameters:
      - {$ref: '#/components/parameters/id'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/QueuePlace'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/endpoints:
    get:
      summary: List the endpoints of a project's sandboxes that accept connections
      parameters:
      - {name: project, in: query, schema: {$ref: '#/components/schemas/Id'}}
      - {name: group, in: query, schema: {$ref: '#/components/schemas/Id'}}
      - {name: port, in: query, schema: {type: integer, minimum: 1, maximum: 65535}}
      - {name: format, in: query, schema: {enum: [json, traefik, prometheus]}}
      - name: domain
        in: query
        description: Traefik routes the host name GROUP.DOMAIN to each group
        schema: {type: string, default: localhost}
      - name: after
        in: query
        description: A cursor. The reply waits until the list differs from it.
        schema: {type: string, minLength: 1, maxLength: 512}
      - name: wait
        in: query
        description: The longest wait, with a unit; up to 60s
        schema: {type: string, default: 25s}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                anyOf:
                - {$ref: '#/components/schemas/EndpointList'}
                - {$ref: '#/components/schemas/TraefikConfiguration'}
                - {$ref: '#/components/schemas/PrometheusTargets'}
        default: {$ref: '#/components/responses/Error'}
  /v1/usage:
    get:
      summary: Add up what was reserved in a period
      parameters:
      - {name: project, in: query, schema: {$ref: '#/components/schemas/Id'}}
      - {name: from, in: query, description: A date or a time in ISO 8601, schema: {type: string}}
      - {name: to, in: query, description: A date or a time in ISO 8601, schema: {type: string}}
      - name: by
        in: query
        description: A metadata key
        schema: {type: string, minLength: 1, maxLength: 256}
      - {name: format, in: query, schema: {enum: [json, csv]}}
      responses:
        '200':
          description: OK
          content:
            application/json: {schema: {$ref: '#/components/schemas/Usage'}}
            text/csv: {}
        default: {$ref: '#/components/responses/Error'}
  /v1/projects:
    get:
      summary: List projects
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
          content: {application/json: {schema: {$ref: '#/components/schemas/ProjectPage'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/projects/{name}:
    get:
      summary: Read a project's quota and use
      parameters:
      - {$ref: '#/components/parameters/name'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Project'}}}
        default: {$ref: '#/components/responses/Error'}
    put:
      summary: Set a project's share and all its limits
      parameters:
      - {$ref: '#/components/parameters/name'}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/ProjectRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Project'}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Remove a project's share and limits
      parameters:
      - {$ref: '#/components/parameters/name'}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /v1/templates:
    get:
      summary: List default sizes, and the templates that hosts offer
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
  /v1/refused-hosts:
    get:
      summary: List hosts whose requests get 401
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
          content: {application/json: {schema: {$ref: '#/components/schemas/RefusedHostPage'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/timing:
    get:
      summary: Read the fleet's timers
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/FleetTimers'}}}
        default: {$ref: '#/components/responses/Error'}
    patch:
      summary: Change the fleet's timers
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/TimingRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/FleetTimers'}}}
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
      - {name: project, in: query, schema: {$ref: '#/components/schemas/Id'}}
      - {name: kind, in: query, schema: {$ref: '#/components/schemas/Id'}}
      - {name: sandboxes, in: query, schema: {type: boolean}}
      - name: departures
        in: query
        description: With agent_id, also the moves of sandboxes away from that host.
        schema: {type: boolean}
      - name: limit
        in: query
        schema: {type: integer, minimum: 1, maximum: 1000, default: 100}
      responses:
        '200':
          description: OK
          content:
            application/json: {schema: {$ref: '#/components/schemas/Events'}}
            text/event-stream: {}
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
      summary: List hosts, worst first, each with its verdict on a request
      parameters:
      - {name: template, in: query, schema: {type: string, minLength: 1, maxLength: 256}}
      - {name: cpu, in: query, schema: {type: number, minimum: 0.001, maximum: 1000000}}
      - {name: memory_mb, in: query, schema: {type: integer, minimum: 1, maximum: 1000000000}}
      - {name: disk_mb, in: query, schema: {type: integer, minimum: 1, maximum: 1000000000}}
      - {name: id, in: query, schema: {$ref: '#/components/schemas/Id'}}
      - {name: stale, in: query, schema: {type: boolean}}
      - {name: fenced, in: query, schema: {type: boolean}}
      - {name: draining, in: query, schema: {type: boolean}}
      - name: verdict
        in: query
        schema: {$ref: '#/components/schemas/HostVerdict'}
      - name: search
        in: query
        description: Part of the id or the region, in either case.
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
  /v1/agents/{agent_id}/fence-target:
    put:
      summary: Say which machine power fencing switches off for a host
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/FenceTargetRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Host'}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Remove a host's fence target
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /v1/sandboxes/{id}/confirm-stopped:
    post:
      summary: Give your word that the copy of a stopping sandbox, or of a lost confirmed one, is gone
      parameters:
      - {$ref: '#/components/parameters/id'}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/ConfirmStoppedRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Sandbox'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/orphans/adopt:
    post:
      summary: Adopt orphans
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/AdoptionRequest'}}}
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
  /v1/after-restore:
    get:
      summary: List what to check after a restore
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/RestoreReview'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/tokens/revoke-all:
    post:
      summary: Revoke every token but one admin's
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/RevocationRequest'}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Revocation'}}}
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
      summary: Get a host its token
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/JoinRequest'}}}
      responses:
        '201':
          description: Created
          content: {application/json: {schema: {$ref: '#/components/schemas/NewToken'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/agents/{agent_id}/leave:
    get:
      summary: See what keeps a host from leaving
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/CopiesLeft'}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Take a host that runs nothing out of the fleet
      parameters:
      - {$ref: '#/components/parameters/agent_id'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Left'}}}
        default: {$ref: '#/components/responses/Error'}
  /v1/tokens:
    post:
      summary: Make a token
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/TokenRequest'}}}
      responses:
        '201':
          description: Created
          content: {application/json: {schema: {$ref: '#/components/schemas/NewToken'}}}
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
  /page/{name}:
    get:
      summary: A module of that script
      security: []
      parameters:
      - {$ref: '#/components/parameters/name'}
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
    exec_id:
      name: exec_id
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
    ErrorCode:
      description: api.md gives the status and the meaning of each.
      type: string
      enum: [bad_request, invalid_url, invalid_json, invalid_field, bad_path, unauthorized,
        host_forgotten, forbidden, forged_request, not_found, unknown_sandbox, unknown_host, unknown_template,
        unknown_orphan, unknown_token, method_not_allowed, request_timeout, id_conflict,
        not_running, unsupported, being_switched_off, host_in_use, too_many_holds, name_taken, locked_out, host_exists, lease_held,
        released, fenced_by_operator, cursor_ahead, older_controller, events_pruned, too_large,
        internal_error, unknown_method, start_failed, command_failed, no_eligible_host,
        store_unavailable, overloaded, not_claimed, outcome_unknown, not_stopping, deleted,
        not_confirmed, host_away, bad_range, no_space, unknown_exec, connect_failed, no_stream,
        too_many_streams, unknown_stream, upgrade_required, bad_message, quota_exceeded,
        queue_timeout, not_waiting, too_many_waits, unknown_project, too_many_rows, files_gone,
        not_ended]
    SandboxStatus:
      description: A sandbox ends as deleted or failed.
      type: string
      enum: [creating, starting, running, paused, lost, stopping, deleted, failed, queued]
    Exclusion:
      description: The first reason why a host cannot take a sandbox.
      type: string
      enum: [draining, stale_heartbeat, expired_lease, cannot_start, constraint,
        missing_feature, missing_artifact, spread, insufficient_capacity, kept_room]
    HostVerdict:
      description: Whether a host can take a sandbox, and if not, the first reason why.
      type: string
      enum: [draining, stale_heartbeat, expired_lease, cannot_start, constraint,
        missing_feature, missing_artifact, spread, insufficient_capacity, kept_room, eligible]
    WriteRefusal:
      description: Why a host's write touched no row.
      type: string
      enum: [unknown_sandbox, not_owner, lease_expired, stale_generation, bad_transition,
        missing_feature]
    EventKind:
      description: What happened.
      type: string
      enum: [host_registered, host_fresh, host_stale, host_flap, host_reclaimed, term_started,
        term_ended, holder_changed, sandbox_status, sandbox_moved, sandbox_lifecycle, orphan_found,
        sandbox_exited, sandbox_restarted, fence_target, power_fence,
        drain, undrain, fence, unfence, confirm_dead, forget, orphan_stop, template, token_created,
        token_revoked, brake, timing, sandbox_serving, files_freed, project]
    Ignored:
      description: The fields of a host's request that the controller does not know.
      type: array
      items: {type: string}
    Error:
      description: start_failed comes with the sandbox's id and its host's detail, and
        no_eligible_host with retryable, excluded and, if any host exists, nearest_miss.
        quota_exceeded comes with retryable, project, limit, quota, used and needed.
      type: object
      properties:
        error: {type: string}
        code: {$ref: '#/components/schemas/ErrorCode'}
        id: {type: string}
        detail: {type: string}
        retryable: {type: boolean}
        excluded: {$ref: '#/components/schemas/Excluded'}
        nearest_miss: {$ref: '#/components/schemas/Miss'}
        project: {type: string}
        limit: {type: string}
        quota: {type: number}
        used: {type: number}
        needed: {type: number}
      required: [error, code]
    Excluded:
      description: How many hosts each reason rules out.
      type: object
      properties:
        draining: {type: integer}
        stale_heartbeat: {type: integer}
        expired_lease: {type: integer}
        cannot_start: {type: integer}
        constraint: {type: integer}
        missing_feature: {type: integer}
        missing_artifact: {type: integer}
        spread: {type: integer}
        insufficient_capacity: {type: integer}
        kept_room: {type: integer}
      required: [draining, stale_heartbeat, expired_lease, constraint, missing_artifact,
        insufficient_capacity]
    Miss:
      type: object
      properties:
        id: {type: string}
        reason: {$ref: '#/components/schemas/Exclusion'}
        detail: {type: string}
      required: [id, reason, detail]
    Sandbox:
      description: env is left out for the roles that may not read it, and owner_agent_id
        until it has been placed.
      type: object
      properties:
        id: {type: string}
        status: {$ref: '#/components/schemas/SandboxStatus'}
        owner_agent_id: {type: string}
        lease_gen: {type: integer}
        fencing_token: {type: integer}
        request_digest: {type: string, description: Only in a host's work list with changes=true.}
        project: {type: string}
        template: {type: string}
        cpu: {type: number}
        memory_mb: {type: integer}
        disk_mb: {type: integer}
        features: {type: array, items: {type: string}}
        resources: {type: object, additionalProperties: {type: number}}
        region: {type: string}
        labels: {type: object, additionalProperties: {type: string}}
        stream_memory: {type: boolean}
        command: {type: [string, array], items: {type: string}}
        env: {type: object, additionalProperties: {type: string}}
        ttl_seconds: {type: number}
        persistent: {type: boolean}
        on_host_loss: {enum: [keep, replace]}
        replace_when: {enum: [frozen, confirmed, silent]}
        grace_seconds: {type: number}
        metadata: {type: object, additionalProperties: {type: string}}
        queue_seconds: {type: number}
        priority: {type: integer}
        group: {type: string}
        spread: {type: string}
        refusal: {$ref: '#/components/schemas/Error'}
        adopted: {type: boolean}
        restart: {enum: [never, on_failure, always]}
        stop_grace_seconds: {type: number}
        restarts: {type: integer}
        restarting: {type: boolean}
        restarted_at: {type: string, format: date-time}
        last_exit:
          type: object
          properties:
            exit_code: {type: integer}
            reason: {enum: [exited, out_of_memory]}
            at: {type: string, format: date-time}
          required: [at]
        moves: {type: integer}
        exit_code: {type: integer}
        boot_ms: {type: integer}
        detail: {type: string}
        cause: {type: string}
        created_at: {type: string, format: date-time}
        started_at: {type: string, format: date-time}
        end_reason:
          enum: [exited, deleted, ttl, drain, out_of_memory, host_lost, start_failed, queue_timeout]
        keep_files_seconds: {type: number}
        ports: {type: array, items: {type: integer}}
        endpoints: {type: array, items: {$ref: '#/components/schemas/Endpoint'}}
        serving: {type: boolean}
        files_kept_until: {type: string, format: date-time}
        ended_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}
      required: [id, status, lease_gen, fencing_token, project, cpu, memory_mb,
        resources, labels, stream_memory, persistent, on_host_loss, grace_seconds, metadata, moves,
        created_at, updated_at]
    Endpoint:
      description: Where a port inside a sandbox is published.
      type: object
      properties:
        port: {type: integer}
        address: {type: string, description: 'HOST:PORT'}
      required: [port, address]
    EndpointList:
      type: object
      properties:
        cursor: {type: string}
        items:
          type: array
          items:
            type: object
            properties:
              id: {type: string}
              group: {type: string}
              port: {type: integer}
              address: {type: string, description: 'HOST:PORT'}
              owner_agent_id: {type: string}
              fencing_token: {type: integer}
            required: [id, port, address, owner_agent_id, fencing_token]
      required: [cursor, items]
    TraefikConfiguration:
      description: For Traefik's HTTP provider.
      type: object
      properties:
        http: {type: object, additionalProperties: {type: object, additionalProperties: {}}}
      required: [http]
    PrometheusTargets:
      description: For Prometheus's HTTP discovery.
      type: array
      items:
        type: object
        properties:
          targets: {type: array, items: {type: string}}
          labels: {type: object, additionalProperties: {type: string}}
        required: [targets, labels]
    BriefSandbox:
      description: What a work list with brief=true says of a sandbox that the host already has.
      type: object
      properties:
        id: {type: string}
        status: {enum: [running, paused, stopping]}
        serving: {type: boolean}
        lease_gen: {type: integer}
        fencing_token: {type: integer}
        on_host_loss: {enum: [keep, replace]}
        replace_when: {enum: [confirmed, silent]}
        grace_seconds: {type: number}
        ttl_seconds: {type: number}
        persistent: {type: boolean}
        adopted: {type: boolean}
      required: [id, status, lease_gen, fencing_token, on_host_loss, grace_seconds, persistent]
    Host:
      type: object
      properties:
        id: {type: string}
        region: {type: string}
        stale: {type: boolean}
        fenced: {type: boolean}
        draining: {type: boolean}
        barred: {type: boolean}
        bar: {$ref: '#/components/schemas/Bar'}
        confirmed_dead: {type: boolean}
        ephemeral: {type: boolean}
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
        disk_mb_total: {type: integer}
        disk_mb_used: {type: integer}
        net_slots_total: {type: integer}
        net_slots_used: {type: integer}
        resources: {type: object, additionalProperties: {type: number}}
        resources_used: {type: object, additionalProperties: {type: number}}
        labels: {type: object, additionalProperties: {type: string}}
        artifacts: {type: array, items: {type: string}}
        stream_memory: {type: boolean}
        can_freeze: {type: boolean}
        power_fence:
          type: object
          properties:
            ip: {type: string}
            ipport: {type: integer}
            plug: {type: string}
            under_way: {type: boolean}
            failure: {type: string}
            obstacle: {enum: [keep_sandboxes, orphans, unmanaged_work, earlier_holder]}
          required: [under_way]
        cannot_start: {type: string}
        template_faults: {type: object, additionalProperties: {type: string}}
        features: {type: array, items: {type: string}}
        sandboxes: {type: integer}
        holds: {type: array, items: {$ref: '#/components/schemas/Hold'}}
        drain_waits:
          type: array
          items:
            type: object
            properties:
              sandbox_id: {type: string}
              waits_for: {enum: [member, room, host, brake]}
              group: {type: string}
              member: {type: string}
            required: [sandbox_id, waits_for]
      required: [id, stale, fenced, draining, barred, confirmed_dead, released, lease_gen,
        cpu_total, cpu_used, memory_mb_total, memory_mb_used, net_slots_total, net_slots_used,
        resources, resources_used, labels, artifacts, stream_memory, can_freeze, sandboxes, holds]
    Bar:
      description: Who barred a host, and why. It is kept for as long as the bar stands.
      type: object
      properties:
        at: {type: string, format: date-time}
        cause: {enum: [operator, power_fence]}
        actor: {type: string}
        reason: {type: string}
      required: [at, cause]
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
      required: [name, move, by_host, created_at]
    Lease:
      type: object
      properties:
        lease_gen: {type: integer}
        term: {type: integer}
        ttl_ms: {type: integer}
        interval_ms: {type: integer}
        expires_at: {type: string, format: date-time}
        ignored: {$ref: '#/components/schemas/Ignored'}
      required: [lease_gen, term, ttl_ms, interval_ms, expires_at]
    Heartbeat:
      type: object
      properties:
        draining: {type: boolean}
        fenced: {type: boolean}
        interval_ms: {type: integer}
        ignored: {$ref: '#/components/schemas/Ignored'}
      required: [draining, fenced, interval_ms]
    Applied:
      type: object
      properties:
        applied: {type: boolean}
        ignored: {$ref: '#/components/schemas/Ignored'}
      required: [applied]
    StatusWrite:
      description: A write that touched no row has a reason, and the row's status and token if there
        is a row.
      type: object
      properties:
        applied: {type: boolean}
        restarted: {type: boolean, description: The write raised the sandbox's restarts.}
        reason: {$ref: '#/components/schemas/WriteRefusal'}
        status: {$ref: '#/components/schemas/SandboxStatus'}
        fencing_token: {type: integer}
        ignored: {$ref: '#/components/schemas/Ignored'}
      required: [applied]
      if: {properties: {applied: {const: false}}}
      then: {required: [reason]}
    Work:
      description: term is null unless this holder has the lease, or had it last. With brief=true,
        sandboxes is left out if it has not changed. With parts, it has only those whose fencing_token
        modulo 32 is among them.
      type: object
      properties:
        term: {type: [integer, 'null']}
        cursor: {type: string}
        parts: {type: array, items: {type: integer}}
        sandboxes:
          type: array
          items:
            anyOf:
            - {$ref: '#/components/schemas/Sandbox'}
            - {$ref: '#/components/schemas/BriefSandbox'}
        kept_files:
          type: array
          items:
            type: object
            properties:
              id: {type: string}
              fencing_token: {type: integer}
            required: [id, fencing_token]
        commands: {type: array, items: {$ref: '#/components/schemas/Command'}}
        ignored: {$ref: '#/components/schemas/Ignored'}
      required: [term, cursor, commands]
    Command:
      type: object
      properties:
        id: {type: string}
        sandbox_id: {type: string}
        fencing_token: {type: integer}
        kind: {enum: [exec, put_file, get_file, logs, pause, resume, confirm, stream, stats, read]}
      required: [id, sandbox_id, fencing_token, kind]
    Claim:
      description: A claim that applied comes with the arguments of the command's kind.
      type: object
      properties:
        ticket: {type: string}
        url: {type: string}
        ping_seconds: {type: number}
        follow: {type: boolean}
        offset: {type: integer}
        log: {enum: [stdout, stderr, both]}
        applied: {type: boolean}
        reason: {$ref: '#/components/schemas/WriteRefusal'}
        cmd: {type: string}
        timeout_seconds: {type: number}
        stream: {type: boolean}
        path: {type: string}
        data: {type: string}
        max_output_bytes: {type: integer}
        ignored: {$ref: '#/components/schemas/Ignored'}
      required: [applied]
      if: {properties: {applied: {const: false}}}
      then: {required: [reason]}
      else: {anyOf: [{required: [max_output_bytes]}, {required: [ticket]}]}
    Verdicts:
      type: object
      properties:
        applied: {type: boolean}
        reason: {enum: [lease_expired, stale_generation]}
        verdicts: {type: array, items: {$ref: '#/components/schemas/Verdict'}}
        ignored: {$ref: '#/components/schemas/Ignored'}
      required: [applied, verdicts]
      if: {properties: {applied: {const: false}}}
      then: {required: [reason]}
    Verdict:
      type: object
      properties:
        id: {type: string}
        fencing_token: {type: integer}
        verdict: {enum: [stop, leave]}
        describe: {enum: [true]}
      required: [id, verdict]
    Exec:
      type: object
      properties:
        stdout: {type: string}
        stderr: {type: string}
        exit_code: {type: integer}
        duration_ms: {type: integer}
        timed_out: {type: boolean}
        truncated: {type: boolean}
      required: [stdout, stderr, exit_code, duration_ms, timed_out, truncated]
    ExecRecord:
      description: stdout and stderr come only when it is read by its id.
      type: object
      properties:
        exec_id: {type: string}
        cmd: {type: string}
        pid: {type: integer}
        tty: {type: boolean}
        detach: {type: boolean}
        attached: {type: boolean}
        running: {type: boolean}
        started_at: {type: string, format: date-time}
        exit_code: {type: integer}
        duration_ms: {type: integer}
        timed_out: {type: boolean}
        truncated: {type: boolean}
        stdout: {type: string}
        stderr: {type: string}
      required: [exec_id, cmd, pid, tty, detach, attached, running, started_at]
    ExecList:
      type: object
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/ExecRecord'}}
        next: {type: 'null'}
      required: [items, next]
    Entry:
      type: object
      properties:
        name: {type: string}
        path: {type: string}
        is_dir: {type: boolean}
        size: {type: integer}
        mode: {type: string}
        mtime: {type: integer}
        link: {type: string}
      required: [name, path, is_dir, size, mode, mtime]
    Directory:
      type: object
      properties:
        entries: {type: array, items: {$ref: '#/components/schemas/Entry'}}
      required: [entries]
    Stats:
      type: object
      properties:
        cpu_used: {type: number}
        cpu_seconds: {type: number}
        memory_mb_used: {type: number}
        disk_mb_used: {type: number}
        processes: {type: integer}
      required: [cpu_used, cpu_seconds, memory_mb_used, disk_mb_used, processes]
    File:
      type: object
      properties:
        path: {type: string}
        bytes: {type: integer}
      required: [path, bytes]
    Lifecycle:
      type: object
      properties:
        ttl_seconds: {type: number}
        persistent: {type: boolean}
        expires_at: {type: string, format: date-time}
      required: [persistent]
    Template:
      type: object
      properties:
        name: {type: string}
        cpu: {type: number}
        memory_mb: {type: integer}
        disk_mb: {type: integer}
      required: [name, cpu, memory_mb]
    QueuePlace:
      description: place and waiting count within its project. waits_for is the refusal that it would
        get now.
      type: object
      properties:
        id: {type: string}
        project: {type: string}
        place: {type: integer}
        waiting: {type: integer}
        projects_ahead: {type: integer}
        seconds_left: {type: number}
        kept_on: {type: string}
        waits_for: {$ref: '#/components/schemas/Error'}
      required: [id, project, place, waiting, projects_ahead, waits_for]
    Project:
      description: It has no limit on what is left out.
      type: object
      properties:
        name: {type: string}
        share: {type: number}
        cpu: {type: number}
        memory_mb: {type: integer}
        disk_mb: {type: integer}
        resources: {type: object, additionalProperties: {type: number}}
        sandboxes: {type: integer}
        queued: {type: integer}
        used: {$ref: '#/components/schemas/ProjectUse'}
      required: [name, share, used]
    ProjectUse:
      type: object
      properties:
        cpu: {type: number}
        memory_mb: {type: integer}
        disk_mb: {type: integer}
        resources: {type: object, additionalProperties: {type: number}}
        sandboxes: {type: integer}
        queued: {type: integer}
      required: [cpu, memory_mb, disk_mb, resources, sandboxes, queued]
    ProjectPage:
      type: object
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Project'}}
        next: {type: [string, 'null']}
      required: [items, next]
    Usage:
      type: object
      properties:
        from: {type: string, format: date-time}
        to: {type: string, format: date-time}
        by: {type: string}
        items: {type: array, items: {$ref: '#/components/schemas/UsageTotal'}}
      required: [to, items]
    UsageTotal:
      description: value is that of the metadata key in by, where the sandboxes have it.
      type: object
      properties:
        project: {type: string}
        value: {type: string}
        copies: {type: integer}
        cpu_seconds: {type: number}
        memory_mb_seconds: {type: number}
        lost_cpu_seconds: {type: number}
        lost_memory_mb_seconds: {type: number}
      required: [project, copies, cpu_seconds, memory_mb_seconds, lost_cpu_seconds,
        lost_memory_mb_seconds]
    DryRun:
      description: Where the sandbox would go, and the best of the eligible hosts.
      type: object
      properties:
        owner_agent_id: {type: [string, 'null']}
        eligible: {type: integer}
        excluded: {$ref: '#/components/schemas/Excluded'}
        nearest_miss: {$ref: '#/components/schemas/Miss'}
        over_quota: {$ref: '#/components/schemas/Error'}
        candidates: {type: array, items: {$ref: '#/components/schemas/Candidate'}}
      required: [owner_agent_id, eligible, excluded, candidates]
    Explanation:
      type: object
      properties:
        owner_agent_id: {type: [string, 'null']}
        eligible: {type: integer}
        excluded: {$ref: '#/components/schemas/Excluded'}
        nearest_miss: {$ref: '#/components/schemas/Miss'}
        over_quota: {$ref: '#/components/schemas/Error'}
        hosts: {type: array, items: {$ref: '#/components/schemas/JudgedHost'}}
      required: [owner_agent_id, eligible, excluded, hosts]
    Candidate:
      type: object
      properties:
        id: {type: string}
        score: {type: number}
      required: [id, score]
    JudgedHost:
      description: Only an eligible host has a score.
      type: object
      properties:
        id: {type: string}
        score: {type: number}
        verdict: {$ref: '#/components/schemas/HostVerdict'}
        detail: {type: string}
      required: [id, verdict, detail]
    Brake:
      type: object
      properties:
        engaged: {type: boolean}
        mode: {enum: [auto, hold, release]}
        counted: {type: integer}
        silent: {type: integer}
      required: [engaged, mode, counted, silent]
    Fleet:
      type: object
      properties:
        version: {type: string}
        hosts: {$ref: '#/components/schemas/HostCounts'}
        excluded: {$ref: '#/components/schemas/Excluded'}
        sandboxes:
          description: How many unfinished sandboxes have each status, where any have.
          type: object
          propertyNames: {$ref: '#/components/schemas/SandboxStatus'}
          additionalProperties: {type: integer}
        orphans: {type: integer}
        refused_hosts: {type: integer}
        brake: {$ref: '#/components/schemas/Brake'}
        timing: {$ref: '#/components/schemas/Timing'}
      required: [version, hosts, excluded, sandboxes, orphans, brake, timing]
    HostCounts:
      type: object
      properties:
        total: {type: integer}
        eligible: {type: integer}
        stale: {type: integer}
        fenced: {type: integer}
        draining: {type: integer}
      required: [total, eligible, stale, fenced, draining]
    FleetTimers:
      type: object
      properties:
        renew_interval_ms: {type: integer}
        lease_ttl_ms: {type: integer}
        stale_after_ms: {type: integer}
        reclaim_grace_ms: {type: integer}
        tick_ms: {type: integer}
        detection_window_ms: {type: integer}
        set_by: {enum: [flags, operator]}
        held:
          description: A longer stale threshold that still holds after a change.
          type: object
          properties:
            stale_after_ms: {type: integer}
            remaining_ms: {type: integer}
          required: [stale_after_ms, remaining_ms]
        disagreeing:
          description: The flags of each live controller that was started with others.
          type: array
          items:
            type: object
            properties:
              controller: {type: string, description: "Its machine, its pid and a random part."}
              version: {type: string}
              renew_interval_ms: {type: integer}
              lease_ttl_ms: {type: integer}
              stale_after_ms: {type: integer}
              reclaim_grace_ms: {type: integer}
            required: [controller, version, renew_interval_ms, lease_ttl_ms, stale_after_ms]
      required: [renew_interval_ms, lease_ttl_ms, stale_after_ms, reclaim_grace_ms, tick_ms,
        detection_window_ms, set_by, disagreeing]
    Timing:
      type: object
      properties:
        renew_interval_ms: {type: integer}
        lease_ttl_ms: {type: integer}
        stale_after_ms: {type: integer}
        reclaim_grace_ms: {type: integer}
        tick_ms: {type: integer}
        detection_window_ms: {type: integer}
      required: [renew_interval_ms, lease_ttl_ms, stale_after_ms, reclaim_grace_ms, tick_ms,
        detection_window_ms]
    Orphan:
      type: object
      properties:
        agent_id: {type: string}
        id: {type: string}
        fencing_token: {type: integer}
        cpu: {type: number}
        memory_mb: {type: integer}
        disk_mb: {type: integer}
        stop_requested: {type: boolean}
        first_seen_at: {type: string, format: date-time}
        project: {type: string, description: Only its host's word.}
        template: {type: string}
        started_at: {type: string, format: date-time}
      required: [agent_id, id, cpu, memory_mb, stop_requested, first_seen_at]
    Sweep:
      type: object
      properties:
        applied: {type: integer}
        refused: {type: array, items: {$ref: '#/components/schemas/RefusedOrphan'}}
      required: [applied, refused]
    RefusedOrphan:
      type: object
      properties:
        agent_id: {type: string}
        id: {type: string}
        code: {enum: [stop_requested, lease_expired, id_conflict, unknown_orphan,
                      project_differs, older_controller]}
      required: [agent_id, id, code]
    Event:
      description: The words of cause and the members of detail depend on the kind.
      type: object
      properties:
        id: {type: integer}
        at: {type: string, format: date-time}
        kind: {$ref: '#/components/schemas/EventKind'}
        agent_id: {type: string}
        sandbox_id: {type: string}
        project: {type: string}
        lease_gen: {type: integer}
        cause: {type: string}
        actor: {type: string}
        detail: {type: object}
      required: [id, at, kind, cause]
    Events:
      type: object
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Event'}}
        next: {type: integer}
      required: [items, next]
    Audit:
      type: object
      properties:
        ok: {type: boolean}
        checks: {type: array, items: {$ref: '#/components/schemas/Check'}}
      required: [ok, checks]
    Check:
      type: object
      properties:
        name:
          enum: [writes_under_a_lease, writes_by_the_owner, placed_on_eligible_hosts,
            restarts_under_a_lease,
            reservations_match_rows, no_host_overbooked, no_project_over_quota,
            members_kept_apart,
            queued_placed_once, legal_transitions, keep_never_copied,
            replaced_only_after_reclaim,
            confirmed_only_on_word, generations_rise, generations_were_issued]
        promise: {type: integer}
        violations: {type: integer}
        examples: {type: array, items: {type: string}}
      required: [name, promise, violations, examples]
    Advice:
      type: object
      properties:
        hosts: {type: integer}
        renew_interval_ms: {type: integer}
        observed_ms: {type: integer}
        silences: {type: integer}
        longest_seconds: {type: [number, 'null']}
        enough_data: {type: boolean}
        ttls: {type: array, items: {$ref: '#/components/schemas/Odds'}}
      required: [hosts, renew_interval_ms, observed_ms, silences, longest_seconds, enough_data,
        ttls]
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
      required: [ttl_ms, current, hosts_fenced, wrong_fences, wrong_fences_per_day,
        detection_seconds, writes_per_second, writes_per_second_at_same_ratio]
    Standings:
      type: object
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Standing'}}
        matched: {type: integer}
        request:
          description: What the hosts were judged against, with the sizes that its template gave it.
          type: object
          properties:
            template: {type: string}
            cpu: {type: number}
            memory_mb: {type: integer}
            disk_mb: {type: integer}
          required: [cpu, memory_mb]
        hosts: {$ref: '#/components/schemas/HostCounts'}
        excluded: {$ref: '#/components/schemas/Excluded'}
      required: [items, matched, request, hosts, excluded]
    Standing:
      type: object
      properties:
        id: {type: string}
        region: {type: string}
        verdict: {$ref: '#/components/schemas/HostVerdict'}
        detail: {type: string}
        stale: {type: boolean}
        fenced: {type: boolean}
        draining: {type: boolean}
        heartbeat_age_seconds: {type: number}
        lease_remaining_seconds: {type: number}
        sandboxes: {type: integer}
        cpu_free: {type: number}
        memory_mb_free: {type: integer}
        disk_mb_free: {type: integer}
        barred: {type: boolean, description: This and the next four are only for a fenced or draining host.}
        bar: {$ref: '#/components/schemas/Bar'}
        confirmed_dead: {type: boolean}
        released: {type: boolean}
        holds: {type: array, items: {$ref: '#/components/schemas/Hold'}}
      required: [id, verdict, detail, stale, fenced, draining, sandboxes, cpu_free, memory_mb_free]
    Token:
      type: object
      properties:
        name: {type: string}
        role: {enum: [admin, operator, client, read-only, host, join]}
        agent_id: {type: string}
        project: {type: string}
        created_at: {type: string, format: date-time}
        ephemeral: {type: boolean}
        expires_at: {type: string, format: date-time}
        revoked_at: {type: string, format: date-time}
      required: [name, role, created_at]
    CopiesLeft:
      type: object
      properties:
        copies: {type: integer}
        waits:
          type: array
          items:
            type: object
            properties:
              sandbox_id: {type: string}
              waits_for: {enum: [end, room, member, brake, host, operator]}
            required: [sandbox_id, waits_for]
      required: [copies, waits]
    Left:
      type: object
      properties:
        forgotten: {type: boolean, description: False while it owns a sandbox that waits for room.}
        ignored: {$ref: '#/components/schemas/Ignored'}
      required: [forgotten]
    NewToken:
      description: The only reply that holds the token itself.
      type: object
      properties:
        name: {type: string}
        role: {enum: [admin, operator, client, read-only, host, join]}
        agent_id: {type: string}
        project: {type: string}
        created_at: {type: string, format: date-time}
        ephemeral: {type: boolean}
        expires_at: {type: string, format: date-time}
        token: {type: string}
      required: [name, role, created_at, token]
    Status:
      type: object
      properties:
        status: {enum: [ok, ready]}
      required: [status]
    Version:
      type: object
      properties:
        version: {type: string}
      required: [version]
    SandboxPage:
      type: object
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Sandbox'}}
        next: {type: [string, 'null']}
      required: [items, next]
    HostPage:
      type: object
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Host'}}
        next: {type: [string, 'null']}
      required: [items, next]
    TemplatePage:
      type: object
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Template'}}
        next: {type: [string, 'null']}
        offered: {type: array, items: {$ref: '#/components/schemas/OfferedTemplate'}}
      required: [items, next, offered]
    OfferedTemplate:
      type: object
      properties:
        name: {type: string}
        hosts: {type: integer}
      required: [name, hosts]
    RefusedHost:
      description: The id is only what a request without a valid token claimed.
      type: object
      properties:
        agent_id: {type: string}
        reason: {enum: [no_token, invalid_token]}
        known: {type: boolean, description: Whether the fleet has a host of that id.}
        first_seen_at: {type: string, format: date-time}
        last_seen_at: {type: string, format: date-time}
      required: [agent_id, reason, known, first_seen_at, last_seen_at]
    RefusedHostPage:
      type: object
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/RefusedHost'}}
        next: {type: [string, 'null']}
      required: [items, next]
    OrphanPage:
      type: object
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Orphan'}}
        next: {type: [string, 'null']}
      required: [items, next]
    TokenPage:
      type: object
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Token'}}
        next: {type: [string, 'null']}
      required: [items, next]
    CopyRequest:
      type: object
      properties:
        id: {$ref: '#/components/schemas/Id'}
        fencing_token: {type: integer, minimum: 0, maximum: 9000000000000000}
        cpu: {type: number, minimum: 0, maximum: 1000000}
        memory_mb: {type: integer, minimum: 0, maximum: 1000000000}
        disk_mb: {type: integer, minimum: 0, maximum: 1000000000}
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
        disk_mb_total: {type: integer, minimum: 0, maximum: 1000000000}
        disk_mb_used: {type: integer, minimum: 0, maximum: 1000000000}
        disk_mb_managed: {type: integer, minimum: 0, maximum: 1000000000}
        net_slots_total: {type: integer, minimum: 0, maximum: 1000000000}
        net_slots_used: {type: integer, minimum: 0, maximum: 1000000000}
        net_slots_managed: {type: integer, minimum: 0, maximum: 1000000000}
        region: {type: string, minLength: 0, maxLength: 256}
        stream_memory: {type: boolean}
        can_freeze: {type: boolean}
        artifacts: {type: array, maxItems: 4096, items: {type: string}}
        labels: {type: object, maxProperties: 256, additionalProperties: {type: string}}
        resources: {type: object, maxProperties: 64, additionalProperties: {type: number}}
        cannot_start: {type: string, minLength: 1, maxLength: 1024}
        template_faults: {type: object, maxProperties: 256, additionalProperties: {type: string}}
        features: {type: array, maxItems: 64, items: {type: string}}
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
        status: {$ref: '#/components/schemas/SandboxStatus'}
        lease_gen: {type: integer, minimum: 0, maximum: 9200000000000000000}
        fencing_token: {type: integer, minimum: 0, maximum: 9200000000000000000}
        exit_code: {type: integer, minimum: -2147483648, maximum: 2147483647}
        detail: {type: string, minLength: 0, maxLength: 4096}
        fault: {enum: [host]}
        endpoints: {type: array, maxItems: 16, items: {$ref: '#/components/schemas/Endpoint'}}
        accepting: {type: boolean}
        end_reason: {enum: [exited, ttl, out_of_memory, start_failed, host_lost]}
        exits: {type: integer, minimum: 1, maximum: 1000000000}
        restarts: {type: integer, minimum: 0, maximum: 1000000000}
        last_exit_code: {type: integer, minimum: -2147483648, maximum: 2147483647}
        last_exit_reason: {enum: [exited, out_of_memory]}
        running_ms: {type: integer, minimum: 0, maximum: 315360000000}
        files_kept_ms: {type: integer, minimum: 1, maximum: 604800000}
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
        describes: {type: boolean}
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
        disk_mb: {type: integer, minimum: 1, maximum: 1000000000}
        features: {type: array, maxItems: 32, items: {type: string}}
        resources: {type: object, maxProperties: 64, additionalProperties: {type: number}}
        region: {type: string, minLength: 1, maxLength: 256}
        labels: {type: object, maxProperties: 256, additionalProperties: {type: string}}
        stream_memory: {type: boolean}
        command: {type: [string, array], items: {type: string}}
        env: {type: object, maxProperties: 1024, additionalProperties: {type: string}}
        ports: {type: array, maxItems: 16, items: {type: integer, minimum: 1, maximum: 65535}}
        restart: {enum: [never, on_failure, always]}
        stop_grace_seconds: {type: number, minimum: 0, maximum: 3600}
        ttl_seconds: {type: number, minimum: 0.001, maximum: 315360000}
        keep_files_seconds: {type: number, minimum: 0.001, maximum: 604800}
        persistent: {type: boolean}
        on_host_loss: {enum: [keep, replace], default: keep}
        replace_when: {enum: [frozen, confirmed, silent], description: Needs on_host_loss=replace. Left out it is frozen.}
        grace_seconds: {type: number, minimum: 0, maximum: 315360000}
        metadata: {type: object, maxProperties: 256, additionalProperties: {type: string}}
        queue_seconds: {type: number, minimum: 0, maximum: 315360000}
        priority: {type: integer, minimum: -1000000, maximum: 1000000}
        group: {$ref: '#/components/schemas/Id'}
        spread: {type: string, minLength: 1, maxLength: 256}
        dry_run: {type: boolean}
    ExecRequest:
      type: object
      properties:
        cmd: {type: [string, array], minLength: 1, maxLength: 131000, items: {type: string}}
        cwd: {type: string, minLength: 1, maxLength: 4095}
        env: {type: object, additionalProperties: {type: string}}
        stdin: {type: string}
        tty: {type: boolean}
        detach: {type: boolean}
        timeout_seconds:
          {description: '60 by default, and none if detached', type: number, minimum: 0.001, maximum: 3600}
        encoding: {enum: [text, base64], default: text}
      required: [cmd]
    SignalRequest:
      type: object
      properties:
        signal:
          enum: [HUP, INT, QUIT, ABRT, KILL, USR1, USR2, ALRM, TERM, CONT, STOP, TSTP, WINCH]
          default: TERM
    LifecycleRequest:
      type: object
      properties:
        expires_in_seconds: {type: number, minimum: 0.001, maximum: 315360000}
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
    ConfirmStoppedRequest:
      type: object
      properties:
        reason: {type: string, minLength: 0, maxLength: 1024}
        fencing_token: {type: integer, minimum: 0}
    FenceTargetRequest:
      description: It needs an ip or a plug.
      type: object
      properties:
        ip: {type: string, minLength: 1, maxLength: 256, pattern: '^[A-Za-z0-9:][A-Za-z0-9:._/-]*$'}
        ipport: {type: integer, minimum: 1, maximum: 65535}
        plug: {type: string, minLength: 1, maxLength: 256, pattern: '^[A-Za-z0-9:][A-Za-z0-9:._/-]*$'}
    ReasonRequest:
      type: object
      properties: {reason: {type: string, minLength: 0, maxLength: 1024}}
    BrakeRequest:
      type: object
      properties:
        mode: {enum: [auto, hold, release]}
        reason: {type: string, minLength: 0, maxLength: 1024}
      required: [mode]
    TimingRequest:
      type: object
      properties:
        renew_interval_ms: {type: integer, minimum: 50, maximum: 3600000}
        lease_ttl_ms: {type: integer, minimum: 1, maximum: 86400000}
        stale_after_ms: {type: integer, minimum: 1, maximum: 86400000}
        reclaim_grace_ms: {type: integer, minimum: 0, maximum: 31536000000}
        reason: {type: string, minLength: 0, maxLength: 1024}
    OrphanRequest:
      type: object
      properties:
        agent_id: {$ref: '#/components/schemas/Id'}
        id: {$ref: '#/components/schemas/Id'}
        all: {type: boolean}
    AdoptionRequest:
      type: object
      properties:
        agent_id: {$ref: '#/components/schemas/Id'}
        id: {$ref: '#/components/schemas/Id'}
        all: {type: boolean}
        project: {$ref: '#/components/schemas/Id'}
    DescriptionRequest:
      type: object
      properties:
        holder: {type: string, maxLength: 256}
        lease_gen: {type: integer, minimum: 0, maximum: 9200000000000000000}
        fencing_token: {type: integer, minimum: 0, maximum: 9000000000000000}
        running_ms: {type: integer, minimum: 0, maximum: 315360000000}
        project: {$ref: '#/components/schemas/Id'}
        created_at: {type: string, format: date-time}
        request_digest: {$ref: '#/components/schemas/Id'}
        request: {type: object, description: The fields of a create. Others are ignored.}
      required: [lease_gen, fencing_token]
    Described:
      type: object
      properties:
        applied: {type: boolean}
        reason: {enum: [lease_expired, stale_generation]}
        ignored: {$ref: '#/components/schemas/Ignored'}
      required: [applied]
    RevocationRequest:
      type: object
      properties:
        except: {$ref: '#/components/schemas/Id'}
        keep_hosts: {type: boolean}
    Revocation:
      type: object
      properties: {revoked: {type: integer}, kept: {type: string}}
      required: [revoked, kept]
    RestoreReview:
      type: object
      properties:
        checks:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              advice: {type: string}
              count: {type: integer}
              examples: {description: At most 20., type: array, items: {type: string}}
            required: [name, advice, count, examples]
      required: [checks]
    TemplateRequest:
      type: object
      properties:
        cpu: {type: number, minimum: 0.001, maximum: 1000000, default: 1}
        memory_mb: {type: integer, minimum: 1, maximum: 1000000000, default: 512}
        disk_mb: {type: integer, minimum: 1, maximum: 1000000000}
    ProjectRequest:
      type: object
      properties:
        share: {type: number, minimum: 0.001, maximum: 1000000, default: 1}
        cpu: {type: number, minimum: 0, maximum: 1000000000}
        memory_mb: {type: integer, minimum: 0, maximum: 1000000000000}
        disk_mb: {type: integer, minimum: 0, maximum: 1000000000000}
        resources: {type: object, maxProperties: 64, additionalProperties: {type: number}}
        sandboxes: {type: integer, minimum: 0, maximum: 1000000000}
        queued: {type: integer, minimum: 0, maximum: 1000000000}
    JoinRequest:
      type: object
      properties: {holder: {type: string, maxLength: 256}}
    TokenRequest:
      type: object
      properties:
        ttl_seconds: {type: number, minimum: 1, maximum: 315360000}
        ephemeral: {type: boolean}
        role: {enum: [admin, operator, client, read-only, host, join]}
        name: {$ref: '#/components/schemas/Id'}
        agent_id: {$ref: '#/components/schemas/Id'}
        project: {$ref: '#/components/schemas/Id'}
      required: [role]
