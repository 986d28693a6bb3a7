#!/bin/sh
# symbols.sh CC INCLUDE_DIR RELEASE CORE KERNELS MALLOC: the libraries define the functions that the
# headers declare, so that other languages can call them. The shared ones have the release's soname,
# and export nothing else but the core's umi_ functions, which serve the kernels library.
set -eu

compiler=$1 include=$2 release=$3 core=$4 kernels=$5 malloc=$6
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export LC_ALL=C

fail() {
    echo "$1" >&2
    exit 1
}

exports() {
    nm -D --defined-only "$1" | awk '{ print $3 }'
}

for library in "$core" "$kernels"; do
    readelf -d "$library" | grep -q "(SONAME).*\.so\.$release]" ||
        fail "the soname of $library does not end in $release"
done

# One line for each declaration, without what is between braces.
find "$include/umnest" -name '*.h' -printf '#include <umnest/%P>\n' | sort |
    "$compiler" -std=c11 -E -P -I"$include" -x c - | tr '\n' ' ' |
    sed -E -e "s/'[{}]'//g" -e ':inner; s/\{[^{}]*\}/@/g; t inner; s/\) *@/);/g' | tr ';' '\n' |
    grep -vw typedef | grep -E '\bum_\w+ *\(' >"$work/functions"

# An inline function has no symbol. It may be private, or work out a value with no arena and no failure.
! grep -w static "$work/functions" | grep -vE '\bum_\w+_ *\(' |
    grep -wE 'um_status|um_arena' || fail "that public function must be a real symbol, not inline"

grep -vw static "$work/functions" | grep -oE '\bum_\w+ *\(' | tr -d ' (' | sort -u >"$work/declared"
{
    exports "$core" | grep -vE '^(__odr_asan\.)?umi_' # AddressSanitizer adds a twin of each variable
    exports "$kernels"
    nm -g --defined-only "$malloc" | awk '$3 ~ /^um_/ { print $3 }'
} | sort >"$work/exported"
diff -u "$work/declared" "$work/exported" || fail "the exports differ from the headers' functions"
