/* The handlers of routes that do something, or that read the database. One gets a request whose
 * caller is admitted and whose fields have passed, and must finish it, now or later. A route that
 * only passes its fields to one operation needs none of its own: see request_relay. */
#pragma once

#include "controller/api/request.h"

/* hosts.c */
void handle_heartbeat(struct request *request);
void handle_lease(struct request *request);
void handle_fenced_write(struct request *request);
void handle_status(struct request *request);
void handle_result(struct request *request);

/* work.c */
void handle_work(struct request *request);

/* sandboxes.c */
void handle_schedule(struct request *request);
void handle_create(struct request *request);

/* wait.c */
void handle_wait(struct request *request);

/* endpoints.c */
void handle_endpoints(struct request *request);

/* usage.c */
void handle_usage(struct request *request);

/* lifecycle.c */
void handle_set_lifecycle(struct request *request);

/* explain.c */
void handle_explain(struct request *request);
void handle_queue_place(struct request *request);

/* commands.c */
#define LOG_GAP_MARK "[tenure: earlier output was dropped]"
void relay_exec(struct request *request, const char *why_not); /* these five: see stream_order */
void relay_exec_stream(struct request *request, const char *why_not);
void relay_put_file(struct request *request, const char *why_not);
void relay_get_file(struct request *request, const char *why_not);
void relay_logs(struct request *request, const char *why_not);
void handle_pause(struct request *request);
void handle_resume(struct request *request);

/* operators.c */
void handle_operator_action(struct request *request);
void handle_hold(struct request *request);
void handle_fence_target(struct request *request);
void handle_confirm_dead(struct request *request);
void handle_brake(struct request *request);
void handle_report(struct request *request);
void submit_report(struct request *request, answered_fn *done);

/* timing.c */
void handle_set_timers(struct request *request);

/* tokens.c */
void handle_create_token(struct request *request);
void handle_join(struct request *request);
void handle_leave(struct request *request);

/* orphans.c */
void handle_orphans(struct request *request);
void handle_description(struct request *request);

/* events.c */
void handle_events(struct request *request);
