# shellcheck shell=sh
# report.sh SCRIPT CASE BIN_FOLDER CTEST: runs scripts/report on a build whose umnest-info and suites
# use the double. The double runs no CUDA kernel, so a stand-in plays the benchmark.
# shellcheck source=tests/tools/expect.sh
. "$(dirname "$0")/../tools/expect.sh"

bin=$3
PATH=$(dirname "$4"):$PATH
unset UMNEST_DEVICE
export CUDA_DOUBLE_MACHINE=discrete
mkdir -p 'a build/bin'
ln -s "$bin/double_info" 'a build/bin/umnest-info'

# suite NAME COMMAND
suite() {
    echo "add_test($1 sh -c [[$2]])
set_tests_properties($1 PROPERTIES SKIP_RETURN_CODE 77)" >>'a build/CTestTestfile.cmake'
}

suite arrays.managed "UMNEST_TEST_EXCEPT=lengths_may_be_in_device_memory '$bin/double_arrays' managed"
suite moving_changes.managed "UMNEST_TEST_ONLY=restores '$bin/double_moving_changes' managed"
suite peers.managed "'$bin/double_managed_peers'"
# shellcheck disable=SC2016 # for the inner shell
suite sample-one.gpu 'test "$UMNEST_MEMORY" = managed'
suite arrays.managed.needs_two_gpus 'exit 77'
suite arrays.mirrored 'exit 1'

cat >'a build/bin/umnest-bench' <<'END'
#!/bin/sh
echo "$* on $UMNEST_MEMORY memory" >&2
echo "case,ours_ms,peer,peer_ms
trip/22,2,unhinted-managed,16
trip/22,2,per-row-managed,500
trip/22,2,flatten,1
trip/256,1,flatten,8
sum/f32/3,1,floor,0.5
sum/f32/3,1,cub,3
changes/1,2,whole,50
changes/1,2,by-hand,1
changes/all,nan,whole,9"
exit "${BENCH_STATUS:-0}"
END
chmod +x 'a build/bin/umnest-bench'

# shellcheck disable=SC2016 # the backquotes are Markdown's
passes() {
    run 0 -b 'a build' trip/ sum/
    for line in 'managed memory is available' '4 passed, 0 failed, 1 skipped: .*needs_two_gpus' \
        '--csv trip/ sum/ on managed memory' '^\| trip \| 2 \| 2.00 \| `trip/22` \| 0.50 \|' \
        '^\| sum \| 1 \| 3.00 ' '`unhinted-managed` \| 16.00 \| 8.00 ' \
        '`per-row-managed` \| 500.00 \| 250.00 ' 'suite of UM_DIRECTION_CHANGES passed' \
        '^UM_DIRECTION_CHANGES against' '`changes/1` \| 2.00 \| `whole` \| 50.00 \| 25.00 ' \
        '^\| changes \| 1 \| 0.50 ' '^The run passed'; do
        has umnest-report.md "$line"
    done
}

fails() {
    (export BENCH_STATUS=1 && run 1 -b 'a build' -o mine.md)
    has mine.md 'exit status 1'
    suite broken.managed "echo '    1. test_map.c:7 - found == 3'; exit 1"
    run 1 -b 'a build' -o mine.md
    for line in '4 passed, 1 failed' 'broken.managed.*Failed' 'test_map.c:7' '^\| trip ' 'did not pass'; do
        has mine.md "$line"
    done
    rm 'a build/CTestTestfile.cmake'
    suite arrays.managed 'exit 77'
    run 1 -b 'a build' -o mine.md
    has mine.md '0 passed, 0 failed, 1 skipped'
    suite moves.managed 'exit 0'
    run 1 -b 'a build' -o mine.md
    has mine.md 'UM_DIRECTION_CHANGES is missing'
    suite moving_changes.managed 'exit 77'
    run 1 -b 'a build' -o mine.md
    has mine.md 'UM_DIRECTION_CHANGES was skipped'
}

unavailable() {
    for CUDA_DOUBLE_MACHINE in no-managed no-driver; do
        run 1 -b 'a build'
        has umnest-report.md 'Nothing was run'
        [ ! -e 'a build/report/benchmark.csv' ] || fail "the benchmark ran"
    done
}

command_line() {
    run 0 --help
    has out '^usage: scripts/report'
    run 2 -x
    run 2 -b
    run 2 trip/ -b 'a build'
    run 2 -b 'a build' -o absent/report.md
    run 2 -b absent
    has err 'leave out -b'
    [ ! -e umnest-report.md ] || fail "a refusal left a report"
}

"$2"
