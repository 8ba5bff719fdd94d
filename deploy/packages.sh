#!/bin/sh
# Usage: packages.sh check|install|newest PACKAGE...
# Finds which of these Debian packages are missing. `check` names them and fails; `install` says
# what it is about to do, and does it. `newest` takes every one for missing, and so upgrades it.
set -eu
mode=$1
shift
[ $# -gt 0 ] || exit 0

if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed. Your system's equivalents of these" \
        "packages are needed: $*" >&2
    [ "$mode" != check ]
    exit
fi

installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
[ "$mode" != newest ] || installed=
missing=
for package in "$@"; do
    echo "$installed" | grep -qxF "installed $package" || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

sudo=
[ "$(id -u)" -eq 0 ] || sudo=sudo

refuse() {
    echo "Missing Debian packages:$missing"
    echo "$1"
    echo "    ${2}apt-get update && ${2}apt-get install --no-install-recommends$missing"
    exit 1
} >&2

if [ "$mode" = check ]; then
    refuse "\`make run\` and \`make test\` install what they need. To do it yourself:" "${sudo:+sudo }"
fi
if [ -n "$sudo" ] && ! command -v sudo >/dev/null; then
    refuse "There is no sudo here to install them with. Run this as root, then try again:" ""
fi

what="missing Debian packages"
[ "$mode" != newest ] || what="the newest of these Debian packages"
echo "Installing $what with ${sudo:+sudo }apt-get:$missing"
if [ -n "$sudo" ] && ! sudo true; then
    refuse "sudo did not let us install them. Run this as root, then try again:" ""
fi

# One unreachable source among several should not stop the install.
$sudo apt-get -qq update || true
# shellcheck disable=SC2086 # a list of words
$sudo env DEBIAN_FRONTEND=noninteractive apt-get -q -y -o DPkg::Lock::Timeout=600 \
    install --no-install-recommends $missing
