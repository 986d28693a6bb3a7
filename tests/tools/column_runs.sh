# End-to-end tests of umnest-column-runs.
. "$(dirname "$0")/expect.sh"

cp "$here/../../tools/column_runs/example.txt" good

small() {
    run 0 --csv - <good
    prints column,value,count 1,1,1 1,2,1 1,3,2 2,10,3 2,20,1 3,-1,3 3,7,1
    run 0 good
    has out '^ +1 +3 +2 +1$'
    has out '^ +2 +20 +1 +3$'
    printf '1\t\t2\n' | run 0 --csv -
    prints column,value,count 1,1,1 2,2,1
    has err '^note: line 1: the extra tabs'
    run 2
    has err 'give a file'
}

headings() {
    printf '%s\n' 'sep=,' 'Weekly counts' '' '# by hand' '=from,"to, at last"' 3,10 1,10 3,20 >named
    run 0 --csv named
    prints column,value,count 1,1,1 1,3,2 2,10,2 2,20,1
    for note in '1: .*sep=' '2: .*title' '4: .*comment' '5: .*names'; do
        has err "^note: line $note"
    done
    run 0 named
    has out '^ +1 +3 +2 +1  =from$'
    has out '^ +2 +20 +1 +3  to, at last$'
    printf '1,200\n3,400\n' | run 0 --csv -
    has err '^note: line 1: .*thousands mark'
    printf 'a,b\n1,200\n3,400\n' | run 0 --csv -
    ! grep thousands err || fail "a heading should settle the columns"
    yes text | head -n 101 | run 1 -
    has err 'line 101: more lines of text than the limit'
}

extremes() {
    printf '%s\n' 9223372036854775807 -9223372036854775808 9223372036854775806 | run 0 --csv -
    prints column,value,count 1,-9223372036854775808,1 1,9223372036854775806,1 \
        1,9223372036854775807,1
}

# random ROWS COLUMNS RANGE: compares with sort and uniq.
random() {
    awk -v rows="$1" -v columns="$2" -v range="$3" 'BEGIN {
        srand(1)
        for (i = 1; i <= rows; i++)
            for (j = 1; j <= columns; j++) {
                value = int(rand() * range) - int(range / 2)
                printf "%d%s", value, j < columns ? "\t" : "\n" >"table"
                printf "%d %d\n", j, value
            }
    }' | sort -k1,1n -k2,2n | uniq -c |
        awk -v OFS=, 'BEGIN { print "column,value,count" } { print $2, $3, $1 }' >expected
    run 0 --csv table
    cmp expected out || fail "the counts differ"
}

shift
"$@"
