#!/bin/sh
# versions.sh CC CORE KERNELS: the two libraries load only beside each other.
set -eu

compiler=$1 core=$2 kernels=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() {
    echo "$1" && cat log
    exit 1
}

# stand_in_core FOLDER NAMES [LINKER_OPTION]: a core whose functions do nothing.
stand_in_core() {
    mkdir "$1"
    sed 's/.*/void &(void) {}/' "$2" |
        "$compiler" -shared -fPIC -x c - -Wl,-soname,libumnest.so.0 ${3:+"$3"} -o "$1/libumnest.so.0"
}

# loads LIBRARY CORE_FOLDER
loads() {
    LD_LIBRARY_PATH=$2 ./load "$1" >log 2>&1
}

"$compiler" -x c - -ldl -o load <<'END'
#include <dlfcn.h>
#include <err.h>
int main(int argc, char **argv) {
    void *library = dlopen(argv[1], RTLD_LAZY);
    if (!library)
        errx(1, "%s", dlerror());
    void (*call)(void) = (void (*)(void))dlsym(library, "old_kernel");
    if (call)
        call();
    return 0;
}
END
loads "$kernels" "$(dirname "$core")" || fail "the libraries of one build do not load"

nm -D --defined-only "$core" | awk '$3 ~ /^umi?_/ { print $3 }' >log
! grep -E '^um_.*@|^umi_[^@]*$' log || fail "only the private symbols, and all of them, have a version"
sed 's/@.*//' log >names

echo 'UMNEST_PRIVATE_other { global: umi_*; };' >other.map
stand_in_core other names -Wl,--version-script=other.map
! loads "$kernels" other || fail "the kernels load beside a core of another version"
grep -q "UMNEST_PRIVATE_.* not found" log || fail "the version is not what refused the other core"

# Release 0.1 has no versions, and each of its kernels starts by calling umi_locate.
sed 's/^umi_locate_versioned$/umi_locate/' names >old_names
stand_in_core old old_names
! loads "$kernels" old || fail "the kernels load beside the core of 0.1"

echo 'void umi_locate(void *, void *); void old_kernel(void) { long at[64]; umi_locate(at, at); }' |
    "$compiler" -shared -fPIC -x c - -x none old/libumnest.so.0 -o old_kernels.so
loads ./old_kernels.so old || fail "the stand-ins for 0.1 do not load beside each other"
! loads ./old_kernels.so "$(dirname "$core")" || fail "the kernels of 0.1 run on this core"
grep -q "undefined symbol: umi_locate" log || fail "the kernels of 0.1 bind to this core"
