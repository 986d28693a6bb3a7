# For scripts/report: makes Markdown tables of the output of umnest-bench --csv.
BEGIN { FS = "," }

function print_cases(title, rows) {
    if (rows)
        printf "\n%s:\n\n| Case | Ours, ms | Peer | Its ms | Ratio |\n|---|---|---|---|---|\n%s",
            title, rows
}

NR > 1 && $2 + 0 > 0 && $4 + 0 > 0 {
    ratio = $4 / $2
    row = sprintf("| `%s` | %.2f | `%s` | %.2f | %.2f |\n", $1, $2, $3, $4, ratio)
    if ($3 ~ /managed$|^faults$/)
        managed = managed row
    if ($1 ~ /^changes\// && $3 == "whole")
        changes = changes row
    if ($3 == "floor") # a bound, which no program reaches
        next
    if (!($1 in lowest))
        cases[++case_count] = $1
    if (!($1 in lowest) || ratio < lowest[$1])
        lowest[$1] = ratio
}

END {
    if (!case_count)
        exit
    for (i = 1; i <= case_count; i++) {
        name = family = cases[i]
        sub("/.*", "", family)
        if (!members[family]++)
            families[++family_count] = family
        if (members[family] == 1 || lowest[name] < lowest[worst[family]])
            worst[family] = name
        logarithms[family] += log(lowest[name])
    }
    print "A ratio is a peer's time over ours, so above 1 umnest is faster. Against the fastest peers:\n"
    print "| Work | Cases | Geometric mean | Worst case | Its ratio |\n|---|---|---|---|---|"
    for (i = 1; i <= family_count; i++) {
        family = families[i]
        printf "| %s | %d | %.2f | `%s` | %.2f |\n", family, members[family],
            exp(logarithms[family] / members[family]), worst[family], lowest[worst[family]]
    }
    print_cases("Against other uses of managed memory", managed)
    print_cases("UM_DIRECTION_CHANGES against the default direction", changes)
}
