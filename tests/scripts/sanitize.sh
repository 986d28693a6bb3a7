#!/bin/sh
# sanitize.sh SCRIPT: how scripts/sanitize finds suites and judges them, with a stand-in for the tool.
set -eu

script=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir bin

# program NAME CODE
program() {
    printf '#!/bin/sh\n%s\n' "$2" >"bin/$1"
    chmod +x "bin/$1"
}

# expect STATUS PATTERN [ARGUMENT...]
expect() {
    wanted=$1 pattern=$2 status=0
    shift 2
    COMPUTE_SANITIZER=$work/bin/tool "$script" -b . "$@" >output 2>&1 || status=$?
    [ $status -eq "$wanted" ] && grep -qE -e "$pattern" output && return
    echo "$*: wanted status $wanted and \"$pattern\", got $status and:" && cat output
    exit 1
}

suite='# UMNEST_TEST_ONLY
echo "  Test: one"'
# shellcheck disable=SC2016 # the stand-in expands these
program tool 'while [ "${1#--}" != "$1" ]; do shift 2; done; exec "$@"'
clean="$suite; echo '========= ERROR SUMMARY: 0 errors'"
program test_good "$clean # nv_fatbin"
program test_no_kernels "$clean"
program test_unwatched "$suite"
program test_crashed "$clean; echo \"========= Error: process didn't terminate successfully\""
program test_other 'exit 1'
program test_absent 'exit 77 # UMNEST_TEST_ONLY'
program test_broken "$suite; exit 1"
program test_slow "$suite; sleep 9"
program test_wild "$suite; echo '========= ERROR SUMMARY: 2 errors'; exit 77"
program sample-idle 'echo No GPU is in use'

expect 0 '^memcheck +4 +4 +0$' -x 'broken|crashed|slow|unwatched|wild' mirrored pinned
expect 0 '^racecheck +1 +0 +0$' -t racecheck pinned
expect 1 '^memcheck +0 +1 +0$' -s absent pinned
expect 1 '^broken .* FAILED: exit status 1' -s 'good|broken' pinned
expect 1 '^wild .* FAILED: 2 errors' -s wild pinned
expect 1 '^crashed .* FAILED: it crashed' -s crashed pinned
expect 1 '^unwatched .* FAILED: .* no summary' -s unwatched pinned
expect 1 '^slow .* FAILED: stopped' -s slow -l 1 pinned
expect 2 'no suite' -s nothing
expect 2 'neither an option nor a memory kind' host
