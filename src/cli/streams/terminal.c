#include "cli/streams/terminal.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

static struct termios usual, raw;
static volatile sig_atomic_t is_raw;

void terminal_restore(void)
{
    if (is_raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &usual);
    is_raw = false;
}

static void restore_and_die(int number)
{
    terminal_restore();
    raise(number);
}

static void restore_and_stop(G_GNUC_UNUSED int number)
{
    int cause = errno;
    if (is_raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &usual);
    raise(SIGSTOP);
    if (is_raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    errno = cause;
}

static void guard_against_signals(void)
{
    static const int fatal[] = { SIGABRT, SIGALRM, SIGBUS,  SIGFPE, SIGILL,
                                 SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS, SIGTRAP };
    struct sigaction before, dying = { .sa_handler = restore_and_die, .sa_flags = SA_RESETHAND };
    for (size_t i = 0; i < G_N_ELEMENTS(fatal); i++) {
        if (sigaction(fatal[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(fatal[i], &dying, NULL);
    }
    sigaction(SIGTSTP, &(struct sigaction){ .sa_handler = restore_and_stop }, NULL);
}

bool terminal_make_raw(void)
{
    if (tcgetattr(STDIN_FILENO, &usual) < 0)
        return false;
    raw = usual;
    cfmakeraw(&raw);
    guard_against_signals();
    is_raw = true;
    return tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
}

json_t *terminal_size(void)
{
    struct winsize size;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
            return json_pack("{si si}", "rows", size.ws_row, "cols", size.ws_col);
    }
    return json_object();
}

bool detach_keys_parse(const char *text, struct detach_keys *keys)
{
    g_auto(GStrv) names = g_strsplit(g_str_equal(text, "none") ? "" : text, ",", -1);
    *keys = (struct detach_keys){ 0 };
    for (char **name = names; *name; name++) {
        bool is_control = g_str_has_prefix(*name, "ctrl-");
        const char *key = *name + (is_control ? strlen("ctrl-") : 0);
        char upper = g_ascii_toupper(*key);
        if (keys->count == DETACH_KEYS_MAX || strlen(key) != 1 ||
            (is_control && (upper < '@' || upper > '_')))
            return false;
        keys->keys[keys->count++] = (char)(is_control ? CTRL(upper) : *key);
    }
    return true;
}

bool detach_keys_filter(struct detach_keys *keys, const char *typed, size_t size, GString *passed)
{
    for (size_t i = 0; i < size; i++) {
        if (keys->held && typed[i] != keys->keys[keys->held]) {
            g_string_append_len(passed, keys->keys, (gssize)keys->held);
            keys->held = 0;
        }
        if (!keys->count || typed[i] != keys->keys[keys->held])
            g_string_append_c(passed, typed[i]);
        else if (++keys->held == keys->count)
            return true;
    }
    return false;
}
