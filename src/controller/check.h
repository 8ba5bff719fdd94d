/* tenured --check. */
#pragma once

#include "controller/config.h"

/* Tests the certificate and the database, prints what it finds, and gives the exit status. It takes
 * no port and changes no data, so it is safe beside a running controller. */
int check_setup(const struct config *config);
