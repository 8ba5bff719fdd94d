#!/bin/sh
# Usage: embed.sh TABLE FILE...
# Prints C that defines TABLE, an array of struct built_in_file (see files.h).
set -eu
table=$1
shift

echo '#include "base/files.h"'
echo "const struct built_in_file ${table}[] = {"
for file in "$@"; do
    echo "{ \"$(basename "$file")\", (const char *)(const unsigned char[]){"
    od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    echo "0 }, $(wc -c <"$file") },"
done
echo '{ 0 } };'
