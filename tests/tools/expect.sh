# Sourced by the end-to-end tests, which are run as: sh SCRIPT PROGRAM CASE [FILE]
set -eu
export LC_ALL=C
program=$1
here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
    echo "FAILED: $*"
    head -n 40 out err
    exit 1
}

# run STATUS ARGUMENT...: runs the program into the files out and err.
run() {
    expected=$1 status=0
    shift
    "$program" "$@" >out 2>err || status=$?
    [ "$status" -eq "$expected" ] || fail "exit status $status, not $expected, for: $*"
}

# has FILE PATTERN
has() {
    grep -Eq -- "$2" "$1" || fail "$1 lacks: $2"
}

prints() {
    printf '%s\n' "$@" | diff - out || fail "wrong output"
}

# What both programs promise, given a good input in the file named good.
common_command_line() {
    run 0 --help
    has out '^usage: umnest-'
    run 0 --version
    has out "^${program##*/} [0-9]+\.[0-9]+\.[0-9]+$"
    run 2 --no-such-option
    run 2 good good
    run 1 absent
    has err 'cannot open absent'
    run 1 .
    has err 'cannot read'
    echo 'x y' | run 1 --csv -
    has err 'standard input: line 1: '
    [ ! -s out ] || fail "a refusal printed results"
    run 0 good
    has out '^Computed on (the CPU|GPU [0-9]+), in [a-z]+ memory'
    mv out plain
    gzip -c good >good.gz
    run 0 good.gz
    cmp plain out || fail "a gzipped file reads differently"
    gzip -c good | run 0 -
    cmp plain out || fail "gzipped standard input reads differently"
    head -c -1 good.gz | run 1 -
    has err 'gzip data is cut short'
    (export UMNEST_MEMORY=host && run 0 good --csv)
    has err '^Computed on the CPU, in host memory'
    (export UMNEST_MEMORY=nonsense && run 1 good)
    has err nonsense
    ! "$program" --csv good >/dev/full 2>err || fail "a full disk went unnoticed"
    has err 'cannot write'
}
