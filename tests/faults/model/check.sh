#!/usr/bin/env bash
# Usage: check.sh MODEL DIRECTORY [RULE]
# Searches every run of the model, which must keep the promises. With RULE removed, it must not.
# DIRECTORY keeps the verifier and any failing run; `./pan -r` there replays it.
set -euo pipefail

model=$(realpath "$1")
shift
rule=${2:-0}
mkdir -p "$1"
cd "$1"
cp "$model" .

# A whole search repays an optimised build; one that stops at the first failure does not.
if [ "$rule" = 0 ]; then optimise=-O1; else optimise=-O0; fi
spin -DWITHOUT="$rule" ${GENERATIONS:+-DGENERATIONS=$GENERATIONS} -a "$(basename "$model")"
"${CC:-gcc}" $optimise -w -DSAFETY -DNOREDUCE -DNOFAIR -DNOBOUNDCHECK -o pan pan.c
./pan -n -m100000 -w"${HASH_BITS:-22}" > report

if [ "$rule" != 0 ] && grep -q 'assertion violated' report; then
    echo "model without $rule: $(grep -o -m1 'assertion violated .*' report)"
elif [ "$rule" = 0 ] && grep -q 'errors: 0' report &&
    ! grep -qE 'too small|not completed|out of memory' report; then
    echo "model of $(basename "$model" .pml): no violation in $(awk '/states, stored/ { print $1 }' report) states"
else
    cat report
    echo "model: expected $([ "$rule" = 0 ] && echo no violation || echo "one without $rule")" >&2
    exit 1
fi
