/* How the leaser joins its own client to a borrower. loan.h has the rules. */
#pragma once

#include <tenure/client.h>

/* Neither may have sent anything yet. They may then run on different threads. Free the borrower
 * first. */
void client_lend(struct tenure_client *lender, struct tenure_client *borrower);

/* As loan_place_renewal. */
double client_place_renewal(struct tenure_client *client, int64_t sent_ms, int64_t interval_ms,
                            double random);
