#!/bin/sh
# chart.sh SCRIPT: the picture and the tables of a small run.
set -eu
python3 -c 'import matplotlib' || exit 77
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
set -x

printf '%s\n' case,ours_ms,peer,peer_ms sum/a,1,cub,8 sum/b,2,cub,1 sort/a,4,cub,1 >run.csv
printf '%s\n' '<!-- summary' 'Sums & <more>: sum/*' 'Sorts: sort/*' '-->' '<!-- end -->' \
    '<!-- results */* -->' '<!-- end -->' >run.md
"$1" run.csv 'A title'
grep -F '| Sums & <more> | 2 | 2.00 |' run.md
for text in 'A title' 'Sums &amp; &lt;more&gt;' 2.00 0.25; do
    grep -qF ">$text<" run.svg
done
[ "$(grep -c '<use.*fill: #1f6fb2' run.svg) $(grep -c '<use.*fill: #d9730d' run.svg)" = '1 2' ]

# The picture is kept in git, so the same results must give the same file.
cp run.svg first.svg
"$1" run.csv 'A title'
cmp run.svg first.svg

# No case can be left out of the summary, which would flatter it.
echo scan/a,9,cub,1 >>run.csv
"$1" run.csv 'A title' 2>&1 | grep 'leaves out scan/a'
cmp run.svg first.svg
