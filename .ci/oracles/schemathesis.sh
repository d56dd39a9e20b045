#!/usr/bin/env bash
# Schemathesis, which tests the HTTP API against its OpenAPI description. It brings its own Hypothesis.
set -euo pipefail
cd "$(dirname "$0")/../.."

target=.oracles/schemathesis
pins="schemathesis==4.32.5 hypothesis==6.179.0 jsonschema-rs==0.60.3"
[ "$(cat "$target/pins" 2>/dev/null)" = "$pins" ] && exit 0

rm -rf "$target"
python="${PYTHON:-.venv/bin/python}"
"$python" -m venv --without-pip "$target"
# shellcheck disable=SC2086
"$python" -m pip --python "$target/bin/python" install --quiet --no-compile $pins
echo "$pins" >"$target/pins"
