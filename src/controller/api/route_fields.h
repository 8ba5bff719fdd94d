/* The fields that each route takes, as tables for fields.h. A field that passes goes to the store
 * under the same name, so adding one is a row here and its use in a statement. */
#pragma once

#include "base/api_limits.h"
#include "controller/api/fields.h"

enum {
    BODY_MAX_BYTES = 1 << 20,
    LARGE_BODY_MAX_BYTES = 4 << 20, /* an inventory, or a command's result */
};

extern const struct field no_fields[];

/* Hosts. */
extern const struct field heartbeat_fields[], lease_fields[], release_fields[], work_fields[],
    status_fields[], inventory_fields[], description_fields[], claim_fields[], output_fields[],
    result_fields[];

/* Clients. The messages on an exec's WebSocket have socket_exec_fields and control_fields. */
extern const struct field sandbox_fields[], sandbox_filters[], wait_fields[], endpoint_filters[],
    usage_fields[], exec_fields[], socket_exec_fields[], control_fields[], signal_fields[],
    encoding_fields[], port_fields[], file_fields[], upload_fields[], download_fields[],
    removal_fields[], log_fields[], lifecycle_fields[], template_fields[], page_fields[];

/* Operators. */
extern const struct field project_fields[], explain_fields[], host_filters[], standing_filters[],
    drain_fields[], undrain_fields[], reason_fields[], confirm_stopped_fields[],
    fence_target_fields[], brake_fields[], timing_fields[], orphan_filters[], orphan_fields[],
    adoption_fields[], event_filters[], token_fields[], revocation_fields[], join_fields[];
