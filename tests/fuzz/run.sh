#!/usr/bin/env bash
# run.sh FUZZER SEEDS CORPUS [libFuzzer flags]
# SEEDS holds one input a line, with printf's escapes. A failing input is kept beside the fuzzer.
set -euo pipefail

fuzzer=$1 seeds=$2 corpus=$3
shift 3

mkdir -p "$corpus"
number=0
while IFS= read -r line; do
    number=$((number + 1))
    printf '%b' "$line" > "$corpus/seed-$number"
done < "$seeds"

# GLib's slice allocator would hide overruns and leaks from the sanitizers.
if ! G_SLICE=always-malloc "$fuzzer" -max_len=4096 -timeout=25 -artifact_prefix="$fuzzer-" \
    "$@" "$corpus" > "$fuzzer.log" 2>&1; then
    tail -n 60 "$fuzzer.log"
    exit 1
fi
echo "${fuzzer##*/}: $(grep '^Done' "$fuzzer.log")"
