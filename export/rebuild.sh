#!/usr/bin/env bash
# Rebuilds the shipped bundles from their recipes. Usage: export/rebuild.sh DATA
set -euo pipefail
data=$(realpath "${1:?give the folder that holds the data sets}")
cd "$(dirname "$0")/.."

# coffee starts from leaf, so the order matters.
for name in leaf coffee; do
    edgekit train "$data" --recipe "export/$name.toml" -o "runs/$name"
    edgekit export "runs/$name" --target jetson-orin-nano --report calibration --overwrite -o "edgekit/models/$name.edgekit"
done
