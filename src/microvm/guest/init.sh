#!/bin/busybox sh
# shellcheck shell=dash
# Runs once, when the snapshot is made, and then becomes the guest program.
set -e
/bin/busybox mkdir -p /proc /sys /dev /etc /work /tmp /sbin /usr/bin /usr/sbin
/bin/busybox mount -t proc proc /proc
/bin/busybox --install -s
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
mount -t tmpfs tmpfs /dev/shm
ln -s /proc/self/fd /dev/fd
ln -s /proc/self/fd/0 /dev/stdin
ln -s /proc/self/fd/1 /dev/stdout
ln -s /proc/self/fd/2 /dev/stderr
chmod 1777 /tmp
echo root:x:0:0:root:/work:/bin/sh > /etc/passwd
echo root:x:0: > /etc/group
echo 127.0.0.1 localhost microvm > /etc/hosts
hostname microvm
ip link set lo up
mkdir -p /lib/modules
mv /modules "/lib/modules/$(uname -r)"
depmod
modprobe -a virtio_mmio virtio_console virtio_net
echo 1 > /proc/sys/net/ipv6/conf/eth0/disable_ipv6
ip address add 169.254.78.15/24 dev eth0
cd /work
exec /sbin/microvm-guest /dev/vport0p1
