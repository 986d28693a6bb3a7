#!/bin/sh
# on_gpu.sh SAMPLE: runs a sample, and reports it skipped if it succeeded without its kernel.
# CTest's own search of the output would also call a failed run skipped.
output=$("$@" 2>&1)
status=$?
printf '%s\n' "$output"
case $status:$output in
0:*"No GPU is in use"*) exit 77 ;;
esac
exit $status
