#!/bin/sh
# headers.sh COMPILER INCLUDE_DIR: each header compiles alone, twice over, and needs no CUDA.
set -eu

command -v "$1" >/dev/null || exit 77
case $1 in
*++) language="-x c++ -std=c++17" ;;
*) language="-x c -std=c11" ;;
esac

for header in "$2"/umnest/*.h; do
    # shellcheck disable=SC2086 # $language is a list
    printf '#include "%s"\n' "$header" "$header" |
        "$1" $language -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror -fsyntax-only -I"$2" -
done

# Macros and inline functions show their warnings only where they are used.
use() {
    # shellcheck disable=SC2086 # $language is a list
    "$compiler" $language -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror -I"$include" "$@" \
        -c "$(dirname "$0")/uses.c" -o /dev/null
}
compiler=$1 include=$2
for level in -O0 -Og -O2; do
    use "$level"
done
if use -DNAME_AN_ARRAY 2>/dev/null; then
    echo "a shape that names an array inside its struct compiles" >&2
    exit 1
fi

program=$(mktemp -p .)
trap 'rm -f "$program"' EXIT
# shellcheck disable=SC2086 # $language is a list
"$compiler" $language -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror -I"$include" \
    "$(dirname "$0")/initializer.c" -o "$program"
"$program"

if grep -E '#include <(cu|nv|hwloc)' "$2"/umnest/*.h; then
    echo "a public header includes a dependency's" >&2
    exit 1
fi
