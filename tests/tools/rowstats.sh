# End-to-end tests of umnest-rowstats.
. "$(dirname "$0")/expect.sh"

banner='%%MatrixMarket matrix coordinate real general'
printf '%s\n' "$banner" '4 3 5' '3 1 2' '1 2 0.1' '3 3 -5' '3 2 0' '4 1 inf' >good

small() {
    run 0 --csv - <good
    tenth=0.10000000000000001
    prints row,count,sum,min,max "1,1,$tenth,$tenth,$tenth" 2,0,0,, 3,3,-3,-5,2 4,1,inf,inf,inf
    run 0 good
    for line in 'Entries +5$' 'lengths +0 to 3 \(row 3\), mean 1.25' 'Values +-5 to inf' \
        'sums +-3 to inf' ' 0 +1  #{20}$' ' 1 +2  #{40}$' ' 2-3 +1  #'; do
        has out "$line"
    done
}

unusual() {
    printf '%s\n' "$banner" '2 2 4' '1 1 -nan' '1 2 1' '2 1 inf' '2 2 -inf' >nan
    run 0 --csv nan
    prints row,count,sum,min,max 1,2,nan,nan,nan 2,2,nan,-inf,inf
    run 0 nan
    has out 'NaN sums +2'
    printf '%s\n' "$banner" '0 0 0' | run 0 --csv -
    prints row,count,sum,min,max
    printf '%s\n' "$banner" '2 2 0' | run 0 --csv -
    prints row,count,sum,min,max 1,0,0,, 2,0,0,,
    printf '%s\n' '%%MatrixMarket matrix coordinate pattern general' '1 2 2' '1 1 7' '1 2 8' |
        run 0 --csv -
    prints row,count,sum,min,max 1,2,2,1,1
    [ "$(grep -c 'values are ignored' err)" -eq 1 ] || fail "there should be one note"
}

generated() {
    run 0
    has out 'Matrix +100000 x 100000'
    has err 'generated'
    run 0 --csv
    has out '^30000,3,3,0.75,1.25$'
}

progress() {
    entries=400000
    { echo "$banner" && echo "1 1 $entries" && yes "$(printf '1 1 %96s' 2)" | head -n $entries; } |
        run 0 --csv -
    has err '^read 32 MiB'
    prints row,count,sum,min,max 1,400000,800000,2,2
}

# reads_good ARGUMENT
reads_good() {
    run 0 --csv "$1"
    cmp expected out || fail "$1 reads differently"
}

make_folder() {
    run 0 --csv good
    mv out expected
    mkdir web
    cp good web/web.mtx
    printf '%s\n' "$banner" '1 1 0' >web/web_b.mtx
    echo names | tee web/web.txt >web/._web.mtx
}

archives() {
    make_folder
    for suffix in tar tar.gz tgz tar.bz2 tar.xz tar.zst; do
        tar -caf web.$suffix web/._web.mtx web/web_b.mtx web/web.txt web/web.mtx
        reads_good web.$suffix
        reads_good - <web.$suffix
    done
    for packer in bzip2 xz zstd; do
        $packer -c <good | reads_good -
    done
    cmake -E tar cf WEB.ZIP --format=zip web
    reads_good WEB.ZIP
    cp good web/été.mtx
    LC_ALL=C.UTF-8 cmake -E tar cf été.zip --format=zip web
    reads_good été.zip
    tar -czf alone.tar.gz web/web.txt web/web.mtx
    reads_good alone.tar.gz
    cp web.tar web.2.tar
    run 1 web.2.tar
    has err 'holds 2 files.*: web/web_b.mtx, web/web.mtx$'
    mkdir copy
    cp good copy/web.mtx
    tar -cf web.tar web/web.mtx copy
    run 1 web.tar
    has err 'web/web.mtx, copy/web.mtx$'
    tar -cf web.tar web/web.txt
    run 1 web.tar
    has err 'no file that ends in mtx'
}

# The matrix comes first and is whole, so only reading on shows the cut.
cut_archives() {
    make_folder
    seq 100000 >web/web.txt
    for suffix in tar.gz tar.bz2 tar.xz tar.zst tar; do
        tar -caf web.$suffix web/web.mtx web/web.txt
        for cut in -1 -9 $(($(wc -c <web.$suffix) / 2)); do
            head -c "$cut" web.$suffix | run 1 -
            has err 'cut short'
        done
    done
    head -c 1024 web.tar | run 1 -
    has err 'cut short'
}

real() {
    [ -f "$1" ] || exit 77
    run 0 --csv "$1"
    awk -f "$here/rowstats.awk" "$1" FS=, out || fail "the figures differ"
}

shift
"$@"
