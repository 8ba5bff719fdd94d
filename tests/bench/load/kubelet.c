/* A node's Lease renewed as a kubelet does it: a PUT in protobuf that names the last
 * resourceVersion. JSON or a PATCH would cost kube-apiserver more, and flatter us. */
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "load.h"

static const char MAGIC[] = "k8s"; /* with its NUL */

enum wire_type { VARINT = 0, BYTES = 2 };
enum { ENVELOPE_TYPE = 1, ENVELOPE_OBJECT = 2 };
enum { TYPE_API_VERSION = 1, TYPE_KIND = 2 };
enum { LEASE_METADATA = 1, LEASE_SPEC = 2 };
enum { METADATA_NAME = 1, METADATA_RESOURCE_VERSION = 6 };
enum { SPEC_HOLDER = 1, SPEC_DURATION_SECONDS = 2, SPEC_RENEW_TIME = 4 };
enum { TIME_SECONDS = 1, TIME_NANOS = 2 };

struct span {
    const char *at, *end;
};

static void put_varint(GString *message, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(message, (char)(value | 0x80));
    g_string_append_c(message, (char)value);
}

static void put_number(GString *message, int field, uint64_t value)
{
    put_varint(message, field << 3 | VARINT);
    put_varint(message, value);
}

/* Takes value, and frees it. */
static void put_bytes(GString *message, int field, GString *value)
{
    put_varint(message, field << 3 | BYTES);
    put_varint(message, value->len);
    g_string_append_len(message, value->str, (gssize)value->len);
    g_string_free(value, true);
}

static uint64_t take_varint(struct span *message)
{
    uint64_t value = 0;
    for (int shift = 0; message->at < message->end && shift < 64; shift += 7) {
        unsigned char byte = (unsigned char)*message->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

/* Empty if the message has no such field. */
static struct span find_bytes(struct span message, uint64_t field)
{
    while (message.at < message.end) {
        uint64_t tag = take_varint(&message), length = take_varint(&message);
        if ((tag & 7) != BYTES)
            continue;
        length = MIN(length, (uint64_t)(message.end - message.at));
        if (tag >> 3 == field)
            return (struct span){ message.at, message.at + length };
        message.at += length;
    }
    return message;
}

static GString *encode_lease(const char *name, int64_t version)
{
    GString *lease = g_string_new(""), *metadata = g_string_new(""), *spec = g_string_new("");
    GString *renewed = g_string_new(""), *resource_version = g_string_new("");
    int64_t now_us = g_get_real_time();
    if (version) /* Without one, the PUT creates the Lease. */
        g_string_printf(resource_version, "%" PRId64, version);
    put_bytes(metadata, METADATA_NAME, g_string_new(name));
    put_bytes(metadata, METADATA_RESOURCE_VERSION, resource_version);
    put_number(renewed, TIME_SECONDS, now_us / G_USEC_PER_SEC);
    put_number(renewed, TIME_NANOS, now_us % G_USEC_PER_SEC * 1000);
    put_bytes(spec, SPEC_HOLDER, g_string_new(name));
    put_number(spec, SPEC_DURATION_SECONDS, 40);
    put_bytes(spec, SPEC_RENEW_TIME, renewed);
    put_bytes(lease, LEASE_METADATA, metadata);
    put_bytes(lease, LEASE_SPEC, spec);
    return lease;
}

static void compose(const struct options *options G_GNUC_UNUSED, int host, int64_t version,
                    GString *path, GString *body, struct request *request)
{
    g_autofree char *name = g_strdup_printf("host-%d", host);
    GString *type = g_string_new("");
    request->method = "PUT";
    request->media_type = "application/vnd.kubernetes.protobuf";
    g_string_printf(path, "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/%s",
                    name);
    put_bytes(type, TYPE_API_VERSION, g_string_new("coordination.k8s.io/v1"));
    put_bytes(type, TYPE_KIND, g_string_new("Lease"));
    g_string_append_len(body, MAGIC, sizeof MAGIC);
    put_bytes(body, ENVELOPE_TYPE, type);
    put_bytes(body, ENVELOPE_OBJECT, encode_lease(name, version));
}

static int64_t accept_lease(const struct options *options G_GNUC_UNUSED, const struct reply *reply)
{
    if ((reply->status != 200 && reply->status != 201) || reply->body_bytes < sizeof MAGIC)
        return -1;
    struct span envelope = { reply->body + sizeof MAGIC, reply->body + reply->body_bytes };
    struct span metadata = find_bytes(find_bytes(envelope, ENVELOPE_OBJECT), LEASE_METADATA);
    struct span version = find_bytes(metadata, METADATA_RESOURCE_VERSION);
    g_autofree char *digits = g_strndup(version.at, (size_t)(version.end - version.at));
    return *digits ? strtoll(digits, NULL, 10) : -1;
}

const struct workload kubelet_workload = { compose, accept_lease };
