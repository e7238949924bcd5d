#!/usr/bin/env bash
# Installs edgekit on a Jetson with JetPack 6.1 or newer, over the system's TensorRT and OpenCV and without PyTorch.
set -euo pipefail

usage() {
    cat <<TEXT
Usage: export/install-jetson.sh [--model MODEL] [--prefix DIR] [--service] [--dry-run]

  --model MODEL  the model to build engines for (default: leaf)
  --prefix DIR   where the environment goes (default: ~/edgekit-env)
  --service      also scout a camera into ~/scouting from boot, with systemd
  --dry-run      print the commands instead of running them
TEXT
}

fail() {
    echo "Error: $1" >&2
    exit "${2:-1}"
}

run() {
    echo "+ $*"
    if ! $dry_run; then "$@"; fi
}

install_service() {
    local folder=$HOME/scouting unit=/etc/systemd/system/edgekit-scout.service text
    text=$(<"$checkout/export/edgekit-scout.service")
    text=${text//@USER@/"$(id -un)"}
    text=${text//@PREFIX@/"$prefix"}
    text=${text//@FOLDER@/"$folder"}
    text=${text//@MODEL@/"$model"}
    run mkdir -p "$folder"
    run sudo tee "$unit" <<<"$text"
    if $dry_run; then echo "$text"; fi
    run sudo systemctl daemon-reload
    run sudo systemctl enable edgekit-scout
    run sudo systemctl restart edgekit-scout
}

model=leaf prefix=$HOME/edgekit-env service=false dry_run=false
while (($#)); do
    case $1 in
        --model | --prefix)
            (($# > 1)) || fail "$1 needs a value" 2
            if [[ $1 == --model ]]; then model=$2; else prefix=$2; fi
            shift
            ;;
        --service) service=true ;;
        --dry-run) dry_run=true ;;
        -h | --help) usage && exit ;;
        *) usage >&2 && fail "unknown option $1" 2 ;;
    esac
    shift
done

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# The service runs in another folder.
[[ $prefix == /* ]] || prefix=$PWD/$prefix
[[ $model == /* || ! -f $model ]] || model=$PWD/$model

release=$(sed -nE '1s/^# R([0-9]+) \(release\), REVISION: ([0-9]+).*/\1 \2/p' /etc/nv_tegra_release 2>/dev/null || true)
if [[ -z $release ]]; then
    $dry_run || fail 'this is not a Jetson. Elsewhere, run: pip install ".[gpu]"'
    release="36 4"
fi
read -r major minor <<<"$release"
((major * 100 + minor >= 3604)) || fail "Jetson Linux $major.$minor is too old; install JetPack 6.1 or newer"
$dry_run || ((EUID != 0)) || fail "run this as the user who will scout; it calls sudo where it must"
cuda=$((major < 38 ? 12 : 13))

# pycuda compiles against the toolkit now, and calls nvcc when edgekit first runs.
export PATH=/usr/local/cuda/bin:$PATH
run sudo apt-get update
run sudo apt-get install -y nvidia-jetpack python3-venv python3-dev build-essential
# TensorRT and OpenCV exist for the system's Python only.
run /usr/bin/python3 -m venv --system-site-packages "$prefix"
run "$prefix/bin/pip" install --upgrade pip
run "$prefix/bin/pip" install "${checkout}[gpu]" "cuda-bindings==$cuda.*"
run "$prefix/bin/edgekit" doctor
run "$prefix/bin/edgekit" build "$model"
if $service; then install_service; fi

echo "Done. Add this line to ~/.bashrc:"
echo "export PATH=\"$prefix/bin:/usr/local/cuda/bin:\$PATH\""
