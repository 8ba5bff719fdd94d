/* The text of a template that is imported from a container image: a block that each import
 * rewrites, and then the operator's own lines. The image is not trusted, so nothing in it can
 * become a line of its own. */
#pragma once

#include <jansson.h>

/* The image's entry point and command as one new list. */
json_t *image_command(const json_t *image);

/* `image` is an OCI image configuration, and `own_lines` may be NULL. Gives NULL, with words that
 * last in *fault, if an agent could not read back what the image says. */
char *image_template_text(const json_t *image, const char *rootfs, const json_t *command,
                          const char *own_lines, const char **fault);

/* What follows the block in such a text; NULL if it has none. */
const char *image_template_own_lines(const char *text);
