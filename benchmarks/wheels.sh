#!/usr/bin/env bash
# Checks that each version which the base install picks has a wheel, so that nobody needs a compiler.
# Usage: benchmarks/wheels.sh [NEWEST_PYTHON]. Needs uv, and installs nothing.
set -uo pipefail
cd "$(dirname "$0")/.."
uv=$(command -v .venv/bin/uv || echo uv)
export MACOSX_DEPLOYMENT_TARGET=14.0

check() { # uv's name for a platform, a Python version, and any more of its options
    local compile=("$uv" pip compile --quiet --no-header --no-annotate --python-platform "$1" --python-version "$2")
    # In two steps: asked for wheels alone, uv steps back to an older version, where pip compiles the newest.
    if pins=$("${compile[@]}" pyproject.toml "${@:3}") &&
        "${compile[@]}" --no-deps --only-binary :all: - <<<"$pins" >/dev/null; then
        echo "ok      $1, Python $2: $(grep -E '^(numpy|onnxruntime|opencv)' <<<"$pins" | xargs)"
    else
        echo "FAILED  $1, Python $2"
    fi
}

# uv cannot pretend to a Tegra kernel, so these options stand in for the markers in pyproject.toml.
jetson() { check "$@" --constraints <(echo "numpy<2") --excludes <(echo opencv-python-headless); }

results=$(
    for python in 3.10 "${1:-3.14}"; do
        for platform in {x86_64,aarch64}-manylinux_2_28 aarch64-apple-darwin x86_64-pc-windows-msvc; do
            check "$platform" "$python" &
        done
    done
    jetson aarch64-manylinux_2_35 3.10 & # JetPack 6
    jetson aarch64-manylinux_2_39 3.12 & # JetPack 7
    wait
)
sort <<<"$results"
[[ $results != *FAILED* ]]
