#!/bin/sh
# Usage: make-initrd.sh GUEST_PROGRAM MODULES_DIRECTORY [EXTRA_FILES_DIRECTORY] > INITRD
# The guest's whole file system: busybox, the guest program and the tenure-helper that is beside it,
# and whatever the user adds.
set -eu
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
install -D /bin/busybox "$root/bin/busybox"
install -D "$1" "$root/sbin/microvm-guest"
install -s "$(dirname "$1")/tenure-helper" "$root/sbin"
install "$(dirname "$0")/guest/init.sh" "$root/init"
cp -R "$2" "$root/modules"
if [ -n "${3:-}" ]; then
    cp -R "$3/." "$root"
fi
chmod 755 "$root"
cd "$root"
find . -exec touch --no-dereference --date @0 {} +
find . | sort | cpio --quiet --create --reproducible --format newc --owner 0:0
