/* Types a file on a terminal, and then ends the input. A terminal has no lasting end, only a key.
 * One press merely sends off an unfinished line, serves only one reader, and is lost if the program
 * changes the terminal's mode before it reads. So the key is pressed again whenever the terminal
 * has nothing left to be read. Nothing here blocks. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct typist {
    int file; /* -1 unless some is left to type */
    off_t offset;
    int64_t end_at_ms; /* when to think of pressing the key next; 0 for never */
    int64_t pause_ms;
};

/* Takes the descriptor. */
void typist_start(struct typist *typist, int file);

/* Call when the terminal has room for more of the file, and at end_at_ms. far_end is the program's.
 */
void typist_type(struct typist *typist, int terminal, int far_end, int64_t now_ms);

/* Can be repeated. */
void typist_stop(struct typist *typist);

void type_end_of_file(int terminal);
