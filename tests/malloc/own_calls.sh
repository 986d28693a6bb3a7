#!/bin/sh
# own_calls.sh NM WRAPPERS LIBRARY...: in static libraries, only own.c may call what allocates and is
# wrapped. Any other call would put the library's own memory in a redirected thread's arena.
set -eu
nm=$1 wrappers=$2
shift 2
names=$("$nm" "$wrappers" | sed -n 's/.* T __wrap_//p' | grep -v -e '^free' -e '^um_')
[ -n "$names" ]
calls=$("$nm" -A -u "$@")
if echo "$calls" | grep -v ':own\.c\.o:' |
  grep -E " U ($(echo "$names" | paste -s -d '|'))\$"; then
  echo "rename these calls in src/malloc/CMakeLists.txt, and add them to own.c"
  exit 1
fi
