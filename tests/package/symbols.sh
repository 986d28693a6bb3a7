#!/bin/sh
# symbols.sh CORE KERNELS: the libraries export what symbols.txt lists, under the listed sonames.
# A line may be added to that list, but none may go. The core's umi_* exports are left out: they
# are private glue for the kernels library of the same build, and versions.sh tests them.
set -eu

for library; do
    readelf -d "$library" | sed -n 's/.*(SONAME).*\[\(.*\)\]/\1:/p'
    nm -D --defined-only "$library" | awk '$3 !~ /^(umi_|UMNEST_PRIVATE_)/ { print "    " $3 }' | LC_ALL=C sort
done | diff -u "$(dirname "$0")/symbols.txt" -
