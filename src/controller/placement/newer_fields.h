/* The fields of a create that an older agent or controller would silently drop. */
#pragma once

#include <jansson.h>

/* Adds `implied_features`, which the sandbox's host must declare, and `newer_field`, by whose name
 * place.sql refuses the request while an older controller runs. Without such a field it adds
 * neither. For `ports` it also adds the resource published_ports. */
void note_newer_fields(json_t *fields);
