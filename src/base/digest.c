#include "base/digest.h"

#include <glib.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>

static void *fetch_method(G_GNUC_UNUSED void *unused)
{
    return EVP_MD_fetch(NULL, "SHA256", NULL);
}

char *digest_of(const char *text)
{
    static GOnce method = G_ONCE_INIT; /* finding it by name costs more than the hash */
    unsigned char hash[SHA256_DIGEST_LENGTH];
    char digits[2 * sizeof hash + 1];

    if (!EVP_Digest(text, strlen(text), hash, NULL, g_once(&method, fetch_method, NULL), NULL))
        g_error("OpenSSL has no SHA-256");
    OPENSSL_buf2hexstr_ex(digits, sizeof digits, NULL, hash, sizeof hash, '\0');
    return g_ascii_strdown(digits, -1);
}
