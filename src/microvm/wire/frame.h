/* What host and guest say to each other.
 *
 * One virtio-serial port, the link, carries many channels. At each end a channel is a
 * SOCK_SEQPACKET socket on which one packet is one frame. A sender waits for FRAME_ACK before its
 * stream's next frame, so a channel's socket always has room and no channel delays another. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FRAME_MAX_BYTES = 32 * 1024 };

enum frame_kind {
    FRAME_RESET = 1, /* the only frame of its channel: a guest_reset, answered by FRAME_ACK */
    FRAME_OPEN,      /* opens a channel for one shell line */
    FRAME_REQUEST, /* a piece of "LINE\0K=V\0K=V\0"; a full one is acknowledged, a short one last */
    FRAME_DATA,    /* bytes of stream `number` (0, 1 or 2); an empty one ends it */
    FRAME_ACK,     /* the last frame of stream `number` has been passed on */
    FRAME_EXIT,    /* the shell ended with the exit code `number` */
    FRAME_CLOSE,   /* on the link only: the channel's other end has gone */
    FRAME_TERMINATE, /* to the guest: send the shell's group SIGTERM, and wait for all of it */
};

struct frame {
    uint32_t channel;
    uint16_t kind;
    uint16_t number;
    uint32_t length;
    char bytes[FRAME_MAX_BYTES];
};

#define FRAME_HEADER_BYTES offsetof(struct frame, bytes)

/* What a guest must not keep from the snapshot, or from before a freeze. */
struct guest_reset {
    int64_t seconds;
    int64_t nanoseconds;
    uint8_t seed[32];
    uint64_t resolver; /* an IPv4 address in network order, or 0 for a guest with no network */
};

/* Between a guest and qemu. guest/init.sh takes an address in it. */
#define GUEST_NETWORK "169.254.78.0/24"
#define GUEST_GATEWAY "169.254.78.2"

size_t frame_size(const struct frame *frame);

/* Both block, and are false once the channel has closed. */
bool frame_send(int channel, enum frame_kind kind, int number, const void *bytes, size_t length);
bool frame_receive(int channel, struct frame *frame);
