/* The status page's built-in files. */

#include "base/files.h"
#include "controller/status/status.h"

extern const struct built_in_file page_files[];

void handle_page(struct request *request)
{
    const char *name = "index.html";
    for (char *const *segment = call_path(request->call); *segment; segment++)
        name = *segment;
    const struct built_in_file *file = built_in_find(page_files, name);
    if (!file) {
        request_refuse(request, REFUSAL_NOT_FOUND);
        return;
    }
    const char *type = g_str_has_suffix(name, ".js")    ? "text/javascript; charset=utf-8"
                       : g_str_has_suffix(name, ".css") ? "text/css; charset=utf-8"
                                                        : "text/html; charset=utf-8";
    call_add_header(request->call, "Content-Security-Policy",
                    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
                    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'");
    call_add_header(request->call, "Cache-Control", "no-cache");
    call_reply(request->call, 200, type, file->text, file->size);
}
