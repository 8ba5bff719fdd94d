/* The server's certificate and key, as an OpenSSL context that speaks TLS 1.2 and later. */
#pragma once

#include <openssl/ssl.h>
#include <stdint.h>

/* Both files are PEM, and the first may hold a chain. On failure gives NULL and a reason in *error,
 * for the caller to g_free. */
SSL_CTX *tls_load(const char *certificate_path, const char *key_path, char **error);

/* In seconds since the epoch. */
int64_t tls_expiry(const SSL_CTX *context);
