/* The table of routes, and the handlers that it names. Each handler owns its request. */
#pragma once

#include "controller/request.h"

/* Ends with a NULL method. */
extern const struct route routes[];

/* dispatch.c: the HTTP server's callback. */
void dispatch(struct call *call, void *controller);

/* host_routes.c */
void handle_heartbeat(struct request *request);
void handle_lease(struct request *request);
void handle_fenced_write(struct request *request);
void handle_status(struct request *request);
void handle_output(struct request *request);
void handle_result(struct request *request);

/* work.c */
void handle_work(struct request *request);

/* sandbox_routes.c */
void handle_schedule(struct request *request);
void handle_create(struct request *request);
void handle_set_lifecycle(struct request *request);

/* explain.c */
void handle_explain(struct request *request);

/* command_routes.c */
void handle_exec(struct request *request);
void handle_exec_stream(struct request *request);
void handle_put_file(struct request *request);
void handle_get_file(struct request *request);
void handle_logs(struct request *request);
void handle_pause(struct request *request);
void handle_resume(struct request *request);

/* operator_routes.c */
void handle_operator_action(struct request *request);
void handle_hold(struct request *request);
void handle_confirm_dead(struct request *request);
void handle_brake(struct request *request);
void handle_fleet(struct request *request);

/* token_routes.c */
void handle_create_token(struct request *request);
void handle_join(struct request *request);

/* orphans.c */
void handle_orphans(struct request *request);

/* events.c */
void handle_events(struct request *request);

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
