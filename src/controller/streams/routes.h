/* The handlers of the routes that are served by streams. See handlers/handlers.h. */
#pragma once

#include "controller/api/request.h"

/* opening.c */
void handle_host_stream(struct request *request);

/* execs.c */
void handle_exec(struct request *request);
void handle_exec_stream(struct request *request);
void handle_read_exec(struct request *request);
void handle_signal_exec(struct request *request);
void handle_remove_exec(struct request *request);

/* sockets.c */
void handle_exec_socket(struct request *request);
void handle_attach(struct request *request);
void handle_forward(struct request *request);

/* files.c */
void handle_put_file(struct request *request);
void handle_get_file(struct request *request);

/* questions.c */
void handle_list_execs(struct request *request);
void handle_list_directory(struct request *request);
void handle_stat(struct request *request);
void handle_remove_file(struct request *request);
void handle_stats(struct request *request);

/* logs.c */
void handle_logs(struct request *request);
