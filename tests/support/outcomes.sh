#!/bin/sh
# outcomes.sh PROGRAM: a skip is never reported as a pass, nor a failure as a skip.
set -u

expect() {
    wanted=$1
    shift
    env -u UMNEST_TEST_ONLY "$@" >/dev/null
    status=$?
    [ $status -eq "$wanted" ] || { echo "$*: status $status, not $wanted" && exit 1; }
}

expect 0 UMNEST_TEST_EXCEPT=skips,fails,gives_up_late "$1" host
expect 77 UMNEST_TEST_EXCEPT=fails,gives_up_late "$1" host
expect 77 UMNEST_TEST_ONLY=absent "$1" host
expect 1 UMNEST_TEST_EXCEPT=gives_up_late "$1" host
expect 1 UMNEST_TEST_ONLY=gives_up_late "$1" host

on_gpu=$(dirname "$0")/on_gpu.sh
expect 0 sh "$on_gpu" echo "The sums are right."
expect 77 sh "$on_gpu" echo "No GPU is in use"
expect 1 sh "$on_gpu" sh -c 'echo "No GPU is in use"; exit 1'
