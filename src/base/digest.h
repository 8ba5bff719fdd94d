/* SHA-256, on the processor's own instructions where it has them. */
#pragma once

/* 64 hexadecimal digits in lower case. The caller frees them with g_free. */
char *digest_of(const char *text);
