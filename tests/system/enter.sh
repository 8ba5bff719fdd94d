#!/bin/sh
# Usage: enter.sh ROOT COMMAND...
# Runs COMMAND with ROOT as its root, in mount and PID namespaces that end with it. It pivots rather
# than chroots, because a process in a chroot may not make the namespaces that a sandbox needs.
set -eu

if [ "$1" != --inside ]; then
    exec unshare --mount --pid --ipc --fork --kill-child "$0" --inside "$@"
fi
root=$2
shift 2

mount --bind "$root" "$root"
cd "$root"
mount -t proc proc proc
mount --rbind /dev dev
mount -t tmpfs tmpfs dev/shm
mount --rbind /sys sys
cp /etc/resolv.conf /etc/hosts etc/
pivot_root . mnt
umount --lazy /mnt

# The shell stays as PID 1, to reap orphans.
env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin "$@"
