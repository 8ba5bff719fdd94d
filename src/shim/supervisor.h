/* The shim proper. It stands outside the sandbox, needs no agent, and is the only thing that ever
 * starts, resumes or thaws its copy: and that only before the deadline. */
#pragma once

/* Runs the copy in the current directory until it has ended and that is on record. */
void supervisor_run(void);
