#!/bin/sh
# Installs DataHub's own package apart from ours, as an oracle for tests and the import benchmark.
set -eu

target="$(cd "$(dirname "$0")/../.." && pwd)/.oracles/datahub"
wanted="acryl-datahub==1.7.0.19"

[ "$(cat "$target/installed" 2>/dev/null)" = "$wanted" ] && exit 0
rm -rf "$target"
python3 -m venv --without-pip "$target"
python3 -m pip --python "$target/bin/python" install --quiet --no-compile --disable-pip-version-check "$wanted"
echo "$wanted" >"$target/installed"
