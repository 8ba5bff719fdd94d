#include "http/tls.h"

#include <glib.h>
#include <openssl/err.h>
#include <time.h>

/* OpenSSL's first error is the cause; the later ones are its callers'. */
static char *failure(const char *what, const char *path)
{
    unsigned long code = ERR_get_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? g_strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);

    ERR_clear_error();
    return g_strdup_printf("cannot use %s as %s: %s", path, what, reason ? reason : "unreadable");
}

static char *read_files(SSL_CTX *context, const char *certificate_path, const char *key_path)
{
    /* Without a passphrase to try, OpenSSL would stop the loop to ask the terminal for one. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    if (SSL_CTX_use_certificate_chain_file(context, certificate_path) != 1)
        return failure("the TLS certificate (PEM)", certificate_path);
    if (SSL_CTX_use_PrivateKey_file(context, key_path, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return failure("the certificate's key (PEM, with no passphrase)", key_path);
    return NULL;
}

SSL_CTX *tls_load(const char *certificate_path, const char *key_path, char **error)
{
    ERR_clear_error();
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    char *problem = context ? read_files(context, certificate_path, key_path)
                            : failure("the TLS certificate", certificate_path);

    if (problem) {
        *error = problem;
        SSL_CTX_free(context);
        return NULL;
    }
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* Every message says where it ends, so a client may close its half without telling TLS. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_read_ahead(context, 1);
    /* Most connections are quiet, and would each keep 34 kB of buffers. */
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    /* Tickets resume sessions with no state kept here. A client needs one; OpenSSL makes two. */
    SSL_CTX_set_num_tickets(context, 1);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    return context;
}

int64_t tls_expiry(const SSL_CTX *context)
{
    struct tm time;

    if (ASN1_TIME_to_tm(X509_get0_notAfter(SSL_CTX_get0_certificate(context)), &time) != 1)
        return 0;
    return timegm(&time);
}
