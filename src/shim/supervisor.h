/* The shim proper. It stands outside the sandbox, needs no agent, and is the only thing that ever
 * starts, resumes or thaws its copy: and that only before the deadline. */
#pragma once

/* Builds the empty sandbox for the copy in the current directory. Given ORDER_START, runs the copy
 * until it has ended and that is on record. Otherwise leaves no record. */
void supervisor_run(void);
