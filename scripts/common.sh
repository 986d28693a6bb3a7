# shellcheck shell=sh
# Sourced by the scripts that build, and by .ci/run. Each sets $root first.

build=${UMNEST_BUILD_DIR:-${root:?}/build}
export CMAKE_BUILD_PARALLEL_LEVEL="${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
export CTEST_PARALLEL_LEVEL="${CTEST_PARALLEL_LEVEL:-$CMAKE_BUILD_PARALLEL_LEVEL}"

missing=

# need PACKAGE COMMAND...: notes a Debian package as missing if the command fails.
need() {
    package=$1
    shift
    "$@" >/dev/null 2>&1 || missing="$missing $package"
}

need_build_tools() {
    need build-essential sh -c 'command -v cc && command -v c++ && command -v make'
    need cmake command -v cmake
    need pkg-config command -v pkg-config
    need libhwloc-dev pkg-config --exists hwloc
    need libarchive-dev pkg-config --exists libarchive
    need zlib1g-dev pkg-config --exists zlib
    need libxxhash-dev pkg-config --exists libxxhash
}

need_test_tools() {
    need libcunit1-dev pkg-config --exists cunit
    need bzip2 command -v bzip2
    need xz-utils command -v xz
    need zstd command -v zstd
    # shellcheck disable=SC2016 # for the inner shell
    need libclang-dev sh -c 'for top in /usr /usr/local /usr/lib/llvm-* /usr/lib64/llvm*; do
        [ ! -e "$top/include/clang-c/Index.h" ] || exit 0; done; exit 1'
}

install_missing() {
    [ -n "$missing" ] || return 0
    sudo=
    [ "$(id -u)" -eq 0 ] || sudo=sudo
    if ! command -v apt-get >/dev/null || ! command -v "${sudo:-env}" >/dev/null; then
        echo "$0: install these packages (as Debian names them), then run this again:$missing" >&2
        exit 1
    fi
    echo "$0: installing with ${sudo:+sudo }apt-get:$missing" >&2
    # One unreachable source fails the update, but need not stop the install.
    $sudo apt-get update -qq </dev/null >&2 || true
    # shellcheck disable=SC2086 # $missing is a list
    $sudo env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends $missing </dev/null >&2
    missing=
}

# configure_and_build TARGET [CMAKE_OPTION...]: leaves standard input and output alone.
configure_and_build() {
    target=$1
    shift
    echo "$0: building in $build" >&2
    # Code for the GPUs that are here spares the driver from compiling it at the first launch.
    if nvidia-smi -L 2>/dev/null | grep -q '^GPU'; then
        export CUDAARCHS="${CUDAARCHS:-native}"
    fi
    cmake -S "$root" -B "$build" -DUMNEST_KERNELS=ON "$@" </dev/null >&2
    cmake --build "$build" --target "$target" </dev/null >&2
}
