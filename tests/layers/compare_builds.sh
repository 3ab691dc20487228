#!/usr/bin/env bash
# A corpus network with the plugin equals stock Darknet, layer by layer.
# usage: compare_builds.sh PROGRAM NAME.cfg SIZE
# The reference is the build without AVX in DARKNET_PLAIN_ROOT, or else this Darknet with its wrong maxpool avoided.
set -euo pipefail
program=$1 size=$3
cfg=$(find "${DARKCONV_CORPUS:-/nonexistent}/cfg" -name "$2" 2>/dev/null | sort | head -n 1) || true
[ -n "$cfg" ] || { echo "skipped: no $2 in DARKCONV_CORPUS" && exit 77; }

mode='write'
[ -n "${DARKNET_PLAIN_ROOT:-}" ] || mode=write-mended
DARKCONV=off LD_LIBRARY_PATH=${DARKNET_PLAIN_ROOT:-$DARKNET_ROOT} "$program" $mode "$cfg" "$size" 3>&1 >/dev/null 2>&1 |
    "$program" check "$cfg" "$size"
