#!/bin/sh
# Usage: manpage.sh PROGRAM
# Prints a section 8 manual page made from PROGRAM's --help, whose form base/settings_help.c fixes.
set -eu
name=$(basename "$1")
version=$("$1" --version)
help=$("$1" --help)

printf '%s\n' "$help" | sed 's/\\/\\e/g; s/-/\\-/g' | awk -v name="$name" -v version="$version" '
    NR == 2 {
        printf ".TH %s 8 \"\" \"%s\"\n", toupper(name), version
        printf ".SH NAME\n%s \\- %s\n", name, $0
        printf ".SH SYNOPSIS\n.B %s\n[\\fIOPTION\\fR]...\n.SH OPTIONS\n", name
    }
    /^Options:/ { in_options = 1; next }
    !in_options { next }
    /^$/ { print ".SH ENVIRONMENT"; next }
    /^  \\-/ {
        split(substr($0, 3), column, /   */)
        printf ".TP\n.B %s\n", column[1]
        $0 = column[2]
    }
    /./ { sub(/^ */, ""); print "\\&" $0 }
    END { print ".SH SEE ALSO\n.BR tenure (1)" }'
