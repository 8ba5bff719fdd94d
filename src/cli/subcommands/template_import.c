/* tenure template import, which makes a template of a container image on this host. skopeo reads
 * the source and checks its digests, and umoci applies its layers. The result is
 *
 *     NAME.conf                      a block that is rewritten, and then the operator's own lines
 *     images/NAME/VERSION/rootfs/    the files, all of one owner
 *
 * Each import has a new VERSION, and takes effect when NAME.conf is replaced. So a running sandbox
 * keeps its tree, and a failure changes nothing. */
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/id.h"
#include "cli/image_template.h"
#include "cli/output.h"
#include "cli/subcommands/table.h"
#include "stream/frame_io.h"

#define ARGV(...) ((const char *[]){ __VA_ARGS__, NULL })

enum { KEPT_S = 60, READ_BYTES = 64 << 10, ANNOUNCE_MS = 1000 };

typedef struct archive Archive;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_read_free)

const struct flag template_flags[] = {
    { "templates", FLAG_TEXT, "DIR", "The directory that the agent is given as --templates",
      .variable = "TENURE_TEMPLATES" },
    { "image", FLAG_TEXT, "TAG", "Which image, if the source holds several" },
    { "owner", FLAG_TEXT, "USER",
      "The agent's user, if you are root and it is neither tenure-agent nor DIR's owner" },
    { NULL },
};

struct import {
    const char *name, *templates, *tag;
    char *source;
    char *owner;    /* "UID:GID", or NULL to keep the files */
    char *versions; /* images/NAME */
    char *version;  /* the new directory in that */
    char *fault;
};

static volatile sig_atomic_t interrupted;

static void on_interrupt(int number)
{
    interrupted = number;
}

G_GNUC_PRINTF(2, 3)
static bool fail(struct import *import, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_free(import->fault);
    import->fault = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return false;
}

static void die_with_parent(void *unused G_GNUC_UNUSED)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/* Runs a tool in the new version's directory. Its last line of complaint becomes the fault. */
static bool run_tool(struct import *import, const char **argv, char **output)
{
    g_autofree char *complaint = NULL;
    g_autoptr(GError) error = NULL;
    int status;
    GSpawnFlags flags = G_SPAWN_SEARCH_PATH | (output ? 0 : G_SPAWN_STDOUT_TO_DEV_NULL);
    if (!interrupted && !g_spawn_sync(import->version, (char **)argv, NULL, flags, die_with_parent,
                                      NULL, output, &complaint, &status, &error))
        return fail(import, "%s", error->message);
    if (interrupted)
        return fail(import, "interrupted");
    if (status != 0 && strstr(complaint, "\ngoroutine ")) /* Go's trace would say nothing */
        return fail(import, "%s crashed on it, so it is probably malformed", argv[0]);
    const char *last = strrchr(g_strstrip(complaint), '\n');
    last = last ? last + 1 : complaint;
    const char *message = strstr(last, " msg=");
    return status == 0 ||
           fail(import, "%s says: %s", argv[0], message ? message + strlen(" msg=") : last);
}

static void remove_tree(const char *path)
{
    const char **argv = ARGV("/bin/sh", "-c", "chmod -R u+rwX \"$0\"; rm -rf \"$0\"", path);
    g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, NULL, NULL,
                 NULL, NULL);
}

/* Unpacking */

/* The tools take a colon for the start of a tag, so they are given a link to the source. */
static bool copy_as(struct import *import, const char *transport)
{
    g_autofree char *from =
        g_strconcat(transport, ":source", import->tag ? ":" : NULL, import->tag, NULL);
    return run_tool(import,
                    ARGV("skopeo", "--insecure-policy", "--tmpdir", import->version, "copy",
                         "--quiet", "--dest-compress-format=gzip", "--dest-compress-level=1", from,
                         "oci:layout:image"),
                    NULL);
}

static bool save_data(struct import *import, struct archive *archive, const char *path)
{
    static char bytes[READ_BYTES];
    la_ssize_t size = 0;
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    bool written = fd >= 0;
    while (written && !interrupted && (size = archive_read_data(archive, bytes, sizeof bytes)) > 0)
        written = write_all(fd, bytes, (size_t)size);
    if (!written)
        fail(import, "cannot write %s: %s", path, g_strerror(errno));
    if (fd >= 0)
        close(fd);
    return written && (size == 0 || fail(import, "it is damaged or was cut short"));
}

/* Makes `path` a link to the source, or if that is compressed, a plain copy of it. */
static bool place_source(struct import *import, const char *path)
{
    g_autoptr(Archive) archive = archive_read_new();
    struct archive_entry *entry;
    archive_read_support_filter_all(archive);
    archive_read_support_format_raw(archive);
    if (g_file_test(import->source, G_FILE_TEST_IS_REGULAR) &&
        archive_read_open_filename(archive, import->source, READ_BYTES) == ARCHIVE_OK &&
        archive_read_next_header(archive, &entry) == ARCHIVE_OK &&
        archive_filter_code(archive, 0) != ARCHIVE_FILTER_NONE)
        return save_data(import, archive, path);
    return symlink(import->source, path) == 0 ||
           fail(import, "cannot create %s: %s", path, g_strerror(errno));
}

static bool tar_holds(const char *path, const char *name)
{
    g_autoptr(Archive) archive = archive_read_new();
    struct archive_entry *entry;
    archive_read_support_format_tar(archive);
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) ||
        archive_read_open_filename(archive, path, READ_BYTES) != ARCHIVE_OK)
        return false;
    while (archive_read_next_header(archive, &entry) == ARCHIVE_OK) {
        const char *found = archive_entry_pathname(entry);
        if (found && g_str_equal(g_str_has_prefix(found, "./") ? found + 2 : found, name))
            return true;
    }
    return false;
}

static bool copy_source(struct import *import)
{
    g_autofree char *link = g_build_filename(import->version, "source", NULL);
    if (!place_source(import, link))
        return false;
    if (g_file_test(import->source, G_FILE_TEST_IS_DIR))
        return copy_as(import, "oci");
    if (copy_as(import, "docker-archive"))
        return true;
    g_autofree char *as_docker = g_steal_pointer(&import->fault);
    if (copy_as(import, "oci-archive"))
        return true;
    g_autofree char *as_oci = g_steal_pointer(&import->fault);
    bool is_docker = tar_holds(link, "manifest.json");
    if (!is_docker && !tar_holds(link, "oci-layout"))
        return fail(import, "it is no usable archive from `docker save`, nor of an OCI layout; %s",
                    as_docker);
    return fail(import, "cannot take %s%s from it; %s", import->tag ? "the image " : "an image",
                import->tag ? import->tag : "", is_docker ? as_docker : as_oci);
}

/* Gives the image's configuration. */
static json_t *unpack(struct import *import)
{
    g_autofree char *text = NULL;
    bool unpacked =
        copy_source(import) &&
        run_tool(import, ARGV("skopeo", "inspect", "--config", "oci:layout:image"), &text) &&
        run_tool(import,
                 ARGV("umoci", "raw", "unpack", "--rootless", "--image", "layout:image", "rootfs"),
                 NULL) &&
        run_tool(import, ARGV("rm", "-rf", "layout", "source"), NULL) &&
        (!import->owner || run_tool(import, ARGV("chown", "-hR", import->owner, "."), NULL));
    json_t *image = unpacked ? json_loads(text, 0, NULL) : NULL;
    if (unpacked && !image)
        fail(import, "its configuration is not JSON");
    return image;
}

/* The template's file */

/* A main process has no input, so a shell or an interpreter with nothing to run ends at once. If
 * that is the whole command it is dropped. After an entry point, which may do more, it is kept. */
static void review_command(json_t *command, const char *path, const char *own_lines)
{
    const char *last = json_string_value(json_array_get(command, json_array_size(command) - 1));
    if (!last || !g_regex_match_simple("^(\\S*/)?((a|ba|da|k|z)?sh|python3?|node)$", last, 0, 0) ||
        (own_lines && g_regex_match_simple("^\\s*command\\s*=", own_lines, G_REGEX_MULTILINE, 0)))
        return;
    if (json_array_size(command) > 1) {
        complain("the image's command ends with a bare %s, which exits at once without input; to "
                 "have its sandboxes idle, add `command = []` to %s",
                 last, path);
        return;
    }
    complain("the image's command is a bare %s, which would exit at once without input; it is "
             "left out, so its sandboxes idle, as with `command = []`",
             last);
    json_array_clear(command);
}

static bool write_template(struct import *import, const char *path, const json_t *image,
                           const char *own_lines)
{
    g_autofree char *rootfs =
        g_strdup_printf("images/%s/%s/rootfs", import->name, strrchr(import->version, '/') + 1);
    json_auto_t *command = image_command(image);
    review_command(command, path, own_lines);
    const char *fault;
    g_autofree char *text = image_template_text(image, rootfs, command, own_lines, &fault);
    if (!text)
        return fail(import, "%s", fault);

    g_autoptr(GError) error = NULL;
    return run_tool(import, ARGV("sync", "--file-system", "."), NULL) &&
           (g_file_set_contents(path, text, -1, &error) || fail(import, "%s", error->message));
}

static bool is_named_by_a_template(const char *templates, const char *version_name)
{
    g_autoptr(GDir) listing = g_dir_open(templates, 0, NULL);
    for (const char *file; listing && (file = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(templates, file, NULL);
        g_autofree char *text = NULL;
        if (g_str_has_suffix(file, ".conf") && g_file_get_contents(path, &text, NULL, NULL) &&
            strstr(text, version_name))
            return true;
    }
    return false;
}

/* A sandbox holds a shared lock on its tree. An agent may also be about to start one by a file that
 * has since been replaced, so a version is stamped when it is replaced, and then kept a while. */
static void remove_old_versions(const struct import *import, const char *old_text)
{
    g_autoptr(GDir) listing = g_dir_open(import->versions, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *version = g_build_filename(import->versions, name, NULL);
        g_autofree char *tree = g_build_filename(version, "rootfs", NULL);
        struct stat stamp;
        if (old_text && strstr(old_text, name))
            g_utime(version, NULL);
        if (lstat(version, &stamp) < 0 || time(NULL) < stamp.st_mtime + KEPT_S ||
            is_named_by_a_template(import->templates, name))
            continue;
        int fd = open(tree, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0 ? errno == ENOENT : flock(fd, LOCK_EX | LOCK_NB) == 0)
            remove_tree(version);
        if (fd >= 0)
            close(fd);
    }
}

static bool make_version(struct import *import)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *name = g_date_time_format(now, "%Y%m%d-%H%M%S-XXXXXX");
    g_autofree char *version = g_build_filename(import->versions, name, NULL);
    if (g_mkdir_with_parents(import->versions, ACCESSPERMS) < 0 || !g_mkdtemp(version))
        return fail(import, "cannot write in %s: %s", import->templates, g_strerror(errno));
    import->version = g_steal_pointer(&version);
    return true;
}

static bool import_into(struct import *import, const char *path)
{
    g_autofree char *old_text = NULL;
    g_file_get_contents(path, &old_text, NULL, NULL);
    const char *own_lines = old_text ? image_template_own_lines(old_text) : NULL;
    if (!own_lines && g_file_test(path, G_FILE_TEST_EXISTS))
        return fail(import, "%s was not made by an import; move it away, or choose another name",
                    path);

    json_auto_t *image = make_version(import) ? unpack(import) : NULL;
    if (image && write_template(import, path, image, own_lines)) {
        remove_old_versions(import, old_text);
        /* An agent offers a new name at once. This is for its heartbeat to beat the next create. */
        if (!old_text)
            g_usleep((gulong)ANNOUNCE_MS * 1000);
        return true;
    }
    g_autofree char *images = g_path_get_dirname(import->versions);
    if (import->version)
        remove_tree(import->version);
    g_rmdir(import->versions);
    g_rmdir(images);
    return false;
}

/* Before anything is written */

/* A sandbox can change only the files of its own user: the agent's, or nobody if that is root. */
static char *choose_owner(const char *wanted, const char *templates)
{
    struct stat directory;
    const struct passwd *user = wanted ? getpwnam(wanted) : NULL;
    if (wanted && !user)
        quit(EXIT_MISUSE, "--owner: there is no user \"%s\"", wanted);
    if (user && geteuid() != 0 && user->pw_uid != geteuid())
        quit(EXIT_MISUSE, "--owner: only root can import for another user");
    if (geteuid() != 0)
        return NULL;
    if (!user && stat(templates, &directory) == 0 && directory.st_uid != 0)
        user = getpwuid(directory.st_uid);
    if (!user)
        user = getpwnam("tenure-agent");
    return user && user->pw_uid ? g_strdup_printf("%u:%u", user->pw_uid, user->pw_gid)
                                : g_strdup("65534:65534");
}

static void check_request(const struct import *import, const char *source)
{
    if (!import->templates)
        quit(EXIT_MISUSE, "give --templates DIR, the directory that the agent reads");
    if (!is_id(import->name))
        quit(EXIT_MISUSE, "a template's name takes " ID_RULE ", not \"%s\"", import->name);
    if (access(source, R_OK) < 0)
        quit(EXIT_FAILURE, "cannot read %s: %s; give an OCI layout, or a file from `docker save`",
             source, g_strerror(errno));
    g_autofree char *mark = g_build_filename(source, "oci-layout", NULL);
    if (g_file_test(source, G_FILE_TEST_IS_DIR) && access(mark, F_OK) < 0)
        quit(EXIT_FAILURE,
             "%s is no OCI layout: it has no file oci-layout. To use a tree of files as it is, "
             "name it as rootfs in a template",
             source);
    for (const char **tool = ARGV("skopeo", "umoci"); *tool; tool++) {
        g_autofree char *found = g_find_program_in_path(*tool);
        if (!found)
            quit(EXIT_FAILURE, "%s is not on PATH: install the packages skopeo and umoci", *tool);
    }
}

int template_main(struct invocation *invocation)
{
    const char *source = operand(invocation, 2), *given = flag_text(invocation, "templates");
    g_autofree char *templates = given ? g_canonicalize_filename(given, NULL) : NULL;
    struct import import = { operand(invocation, 1), templates, flag_text(invocation, "image") };
    check_request(&import, source);
    import.owner = choose_owner(flag_text(invocation, "owner"), templates);
    import.source = g_canonicalize_filename(source, NULL);
    import.versions = g_build_filename(templates, "images", import.name, NULL);

    umask(S_IWGRP | S_IWOTH); /* the agent may be another user */
    bool is_new = mkdir(templates, ACCESSPERMS) == 0;
    int lock = is_new || errno == EEXIST ? open(templates, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        quit(EXIT_FAILURE, "cannot use %s: %s", templates, g_strerror(errno));
    struct sigaction action = { .sa_handler = on_interrupt, .sa_flags = SA_RESTART };
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGHUP, &action, NULL);

    g_autofree char *path = g_strdup_printf("%s/%s.conf", templates, import.name);
    bool imported = import_into(&import, path);
    json_auto_t *result = json_pack("{ss ss}", "name", import.name, "file", path);
    if (!imported)
        complain("cannot import %s: %s", source, interrupted ? "interrupted" : import.fault);
    else if (invocation->json)
        print_json(result);
    else
        say("%s", path);
    if (!imported && is_new)
        g_rmdir(templates);

    close(lock);
    g_free(import.source);
    g_free(import.owner);
    g_free(import.versions);
    g_free(import.version);
    g_free(import.fault);
    return imported ? EXIT_SUCCESS : EXIT_FAILURE;
}
