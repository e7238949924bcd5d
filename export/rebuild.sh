#!/usr/bin/env bash
# Rebuilds the shipped bundles from their recipes. Usage: export/rebuild.sh DATA
set -euo pipefail
data=$(realpath "${1:?give the folder that holds the data sets}")
cd "$(dirname "$0")/.."

build() {
    edgekit train "$2" --recipe "export/$1.toml" -o "runs/$1"
    edgekit export "runs/$1" --target jetson-orin-nano --report calibration --overwrite -o "edgekit/models/$1.edgekit"
}

python export/label_photos.py "$data" runs/data
python export/render_roots.py "$data" runs/root-data
build leaf runs/data # first, because the others start from it
build coffee runs/data
build bean runs/data
build cassava-root runs/root-data
EDGEKIT_DATA=$data python benchmarks/accuracy.py
