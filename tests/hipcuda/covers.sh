#!/usr/bin/env bash
# Usage: covers.sh LIBHIPCUDA DIRECTORY
# Fails if a program in the directory calls a HIP function that libhipcuda lacks. Programs that use
# libhipcpu's controls are for that runtime alone.
set -euo pipefail

symbols() {
    nm -D --without-symbol-versions --format=just-symbols "$@" | sort -u
}

status=0 checked=0
for program in "$2"/*; do
    calls=$(symbols --undefined-only "$program" | grep ^hip | grep -vE '^hip(File|cpuLaunchGrid$)') ||
        continue
    [[ $calls != *hipcpu* && ${program##*/} != test-hipcpu* ]] || continue
    checked=$((checked + 1))
    for call in $(comm -23 <(echo "$calls") <(symbols --defined-only "$1")); do
        echo "${program##*/} calls $call, which libhipcuda lacks"
        status=1
    done
done
echo "$checked programs checked"
((checked > 0 && status == 0))
