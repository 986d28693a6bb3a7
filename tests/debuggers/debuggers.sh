#!/bin/sh
# debuggers.sh TOOL SUBJECT KIND PRINTERS: runs subject.c under gdb, valgrind or tsan.
set -eu

tool=$1 subject=$2 printers=$4
export UMNEST_MEMORY="$3" DEBUGINFOD_URLS=
log=$(mktemp)
trap 'rm -f "$log"' EXIT

fail() {
    cat "$log"
    echo "$1" >&2
    exit 1
}

skip() {
    echo "skipped: $1"
    exit 77
}

expect() {
    for words; do
        grep -qF -- "$words" "$log" || fail "the output lacks: $words"
    done
}

case $tool in
gdb)
    command -v gdb >/dev/null || skip "there is no gdb"
    gdb -nx -batch -x "$printers" -ex 'break stop_here' -ex run -ex up -ex 'print arena' \
        -ex 'print views' -ex 'print *vector' -ex 'print *lists' -ex 'print *map' \
        -ex 'print *heap' -ex 'print (um_arena *)0' \
        -ex continue -ex up -ex 'print arena' -ex 'print views[0]' \
        -ex 'printf "%s\n", (char *)um_describe(vector)' \
        --args "$subject" data >"$log" 2>&1 || true
    ! grep -q 'ptrace: Operation not permitted' "$log" || skip "this system forbids debugging"
    ! grep -q 'Python Exception' "$log" || fail "a printer failed"
    expect "arena \"mesh\" ($3" '), on the host' '), on the device' '7 = 0x0' \
        'um_rows of 2 table rows of float = {[0] = {0, 0.5}, [1] = {1, 1.5}}' \
        'um_rows of 2 flat rows of double = {[0] = {1.5, 2.5}, [1] = {3.5, 4.5}}' \
        'offset rows of double = {[0] = {1.5}, [1] = {}, [2] = {2.5, 3.5, 4.5}}' \
        'table rows of double = {[0] = {1.5}, [1] = {2.5, 3.5, 4.5}}' \
        'um_vector of 3 4-byte elements, room for 4 = {data = {7, 8, 9}}' \
        'um_lists of 2 rows of 4-byte elements = {[0] = {}, [1] = {7, 8, 9}}' \
        'um_map of 2 keys in 16 slots = {[42] = 6, [0] = 5}' '0 of 256 bytes asked for' \
        'is byte 0 of a um_vector'
    ;;
valgrind)
    command -v valgrind >/dev/null || skip "there is no valgrind"
    status=0
    valgrind -q --read-inline-info=no "$subject" mistakes >"$log" 2>&1 || status=$?
    ! grep -q 'mremap cannot lend pages' "$log" || skip "this Valgrind cannot run a mirror"
    [ $status -eq 0 ] || fail "the program failed"
    expect ': overrun_small ' ': overrun_large ' ': use_after_free ' ': use_after_reset '
    [ "$(grep -c ' at 0x' "$log")" -eq 4 ] || fail "Memcheck reported more than the mistakes"
    ;;
tsan)
    status=0
    "$subject" threads >"$log" 2>&1 || status=$?
    ! grep -q 'unexpected memory mapping' "$log" || skip "ThreadSanitizer cannot start here"
    [ $status -eq 0 ] || fail "a correct program failed"
    ! "$subject" race >"$log" 2>&1 || fail "a real race went unreported"
    expect 'data race' take_turns
    ;;
esac
