#!/bin/sh
# Usage: make-snapshot.sh HOST_PROGRAM KERNEL INITRD DIRECTORY, all absolute.
# Running guests map the old snapshot's memory, so it is replaced and never written over.
set -eu
scratch=$(mktemp -d "$4.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
if ! timeout 300 "$1" snapshot "$2" "$3" < /dev/null; then
    echo "The guest did not come up. Its console:" >&2
    cat console.log >&2
    exit 1
fi
mkdir snapshot
mv memory devices snapshot
rm -rf "$4"
mv snapshot "$4"
