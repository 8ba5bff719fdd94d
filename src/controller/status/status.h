/* The handlers of routes that say how the fleet and this controller are. Most answer from memory.
 */
#pragma once

#include "controller/api/request.h"

/* fleet_summary.c */
void handle_fleet(struct request *request);

/* advice.c */
void handle_advice(struct request *request);

/* page.c */
void handle_page(struct request *request);

/* standing.c */
void handle_standing(struct request *request);

/* health.c */
void handle_healthz(struct request *request);
void handle_readyz(struct request *request);
void handle_version(struct request *request);

/* metrics.c */
void handle_metrics(struct request *request);
