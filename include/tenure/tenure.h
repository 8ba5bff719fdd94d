/* libtenure: hold a host's lease and call a Tenure controller. It never exits, prints or raises a
 * signal. Build with `pkg-config --cflags --libs tenure`. */
#pragma once

#include <tenure/client.h>
#include <tenure/leaser.h>
