#!/bin/sh
# Usage: image.sh root ROOT.tar            a Debian root with today's updates, and only make added
#        image.sh disk ROOT.tar DIR        from that, DIR/{disk.img,vmlinuz,initrd.img} for qemu
set -eu
enter=$(dirname "$0")/enter.sh
work=$(mktemp -d "$(dirname "$2")/work.XXXXXX")
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"

# What boots and is driven, and what our packages depend on: the guest has no network.
guest_packages="linux-image-cloud-amd64 systemd-sysv dbus udev qemu-guest-agent procps curl
    postgresql bubblewrap libevent-2.1-7 libevent-core-2.1-7 libevent-extra-2.1-7
    libevent-openssl-2.1-7 libjansson4 libglib2.0-0 libinih1 libcurl4 libjemalloc2
    libarchive13 libwslay1 fence-agents ipmitool openipmi"

make_root() {
    suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    debootstrap --variant=minbase --include=make "$suite" "$work" >"$1.log"
    mirror=$(awk '{ print $2; exit }' "$work/etc/apt/sources.list")
    printf 'deb %s %s main\n' "$mirror" "$suite-updates" "$mirror-security" "$suite-security" \
        >>"$work/etc/apt/sources.list"

    # The root shares this machine's network, so its packages must not start their services.
    printf '#!/bin/sh\nexit 101\n' >"$work/usr/sbin/policy-rc.d"
    chmod 755 "$work/usr/sbin/policy-rc.d"
    echo force-unsafe-io >"$work/etc/dpkg/dpkg.cfg.d/unsafe-io"
    "$enter" "$work" sh -ec 'apt-get update; DEBIAN_FRONTEND=noninteractive apt-get -y upgrade' \
        >>"$1.log" 2>&1
    rm -f "$work"/var/cache/apt/archives/*.deb "$work"/var/lib/apt/lists/*_*
    tar -C "$work" -cf "$1" .
}

make_disk() {
    tar -C "$work" -xf "$1"
    "$enter" "$work" sh -ec "
        apt-get update
        DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \$0
        apt-get clean
        systemctl mask postgresql.service
        rm /usr/sbin/policy-rc.d" "$guest_packages" >"$2/disk.log" 2>&1
    echo guest >"$work/etc/hostname"
    echo '127.0.0.1 localhost guest' >"$work/etc/hosts"
    install -m 644 "$work"/boot/vmlinuz-* "$2/vmlinuz"
    install -m 644 "$work"/boot/initrd.img-* "$2/initrd.img"
    rm -f "$2/disk.img"
    mke2fs -q -t ext4 -d "$work" "$2/disk.img" 3G
}

case $1 in
root) make_root "$2" ;;
disk) make_disk "$2" "$3" ;;
esac
