#!/bin/sh
# Usage: fetch-kernel.sh DIRECTORY
# Unpacks Debian's cloud kernel and the modules that a guest needs. Nothing is installed.
set -eu
destination=$1
package=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ { print $2 }')
if [ -z "$package" ]; then
    echo "apt does not know linux-image-cloud-amd64: run apt-get update, on amd64" >&2
    exit 1
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
(cd "$scratch" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$package")
dpkg-deb --fsys-tarfile "$scratch"/*.deb |
    tar -x -C "$scratch" --wildcards '*/vmlinuz-*' '*/virtio*.ko' '*failover.ko'

mkdir -p "$destination/modules"
for module in virtio virtio_ring virtio_mmio virtio_console virtio_net net_failover failover; do
    find "$scratch" -name "$module.ko" -exec cp {} "$destination/modules/" \;
done
cp "$scratch"/boot/vmlinuz-* "$destination/vmlinuz"
