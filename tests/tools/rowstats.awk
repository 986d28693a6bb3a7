# Works out the figures of a general or symmetric coordinate file, and compares a CSV with them.
function abs(x) { return x < 0 ? -x : x }

function add(row, value) {
    if (!count[row]++ || value < min[row]) min[row] = value
    if (count[row] == 1 || value > max[row]) max[row] = value
    sum[row] += value
    magnitude[row] += abs(value)
}

NR == 1 { symmetric = $5 == "symmetric" }
NR == FNR && /^%/ { next }
NR == FNR && !rows { rows = $1; next }
NR == FNR {
    value = NF == 2 ? 1 : $3 + 0
    add($1, value)
    if (symmetric && $1 != $2) add($2, value)
    next
}

FNR > 1 {
    row = ++seen
    right = NF == 5 && $1 == row && $2 == count[row] + 0
    # The order of addition is free, so a sum may differ by its rounding.
    right = right && $3 !~ /nan/ && abs($3 - sum[row]) <= count[row] * 2.3e-16 * magnitude[row]
    right = right && (count[row] ? $4 == min[row] && $5 == max[row] : $4 $5 == "")
    if (!right) { print "wrong: " $0; wrong++ }
}

END { exit wrong || !rows || seen != rows }
