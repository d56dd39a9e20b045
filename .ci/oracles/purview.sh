#!/usr/bin/env bash
# Microsoft's Data Map SDK, whose requests ours are compared with.
set -euo pipefail
cd "$(dirname "$0")/../.."

target=.oracles/purview
pins="azure-purview-datamap==1.0.0b2 azure-core==1.35.0 isodate==0.7.2"
[ "$(cat "$target/pins" 2>/dev/null)" = "$pins" ] && exit 0

rm -rf "$target"
# shellcheck disable=SC2086
"${PYTHON:-.venv/bin/python}" -m pip install --quiet --no-compile --target "$target" $pins
echo "$pins" >"$target/pins"
