#!/bin/sh
# scripts.sh SCRIPTS_DIR: what the scripts ask of other tools, with stand-ins that record it.
set -eu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -R "$1" "$work/scripts" # away from any real build
cd "$work"
mkdir bin
for tool in basename dirname env grep nproc readlink rm sh tr; do
    ln -s "$(command -v $tool)" bin/
done

# stand_in NAME [CODE]
stand_in() {
    printf '#!/bin/sh\necho "%s $*"\n%s\n' "$1" "${2:-}" >"bin/$1"
    chmod +x "bin/$1"
}

# expect STATUS TEXT [VARIABLE=VALUE...] SCRIPT [ARGUMENT...]
expect() {
    wanted=$1 text=$2 status=0
    shift 2
    env -i PATH="$work/bin" "$@" >output 2>&1 || status=$?
    [ $status -eq "$wanted" ] && grep -qF -e "$text" output && return
    echo "$*: wanted status $wanted and \"$text\", got $status and:" && cat output
    exit 1
}

printf '#!/bin/sh\necho 1000\n' >bin/id && chmod +x bin/id
expect 1 "run this again: build-essential cmake pkg-config libhwloc-dev libarchive-dev zlib1g-dev libxxhash-dev libcunit1-dev" scripts/test
stand_in apt-get
stand_in sudo 'exit 9'
expect 9 "installing with sudo apt-get: build-essential" scripts/demo
expect 9 "sudo env DEBIAN_FRONTEND=noninteractive apt-get install" scripts/demo

# Whether libclang is here is no tool's answer, so installing it must succeed.
stand_in sudo
for tool in cc c++ make cmake pkg-config ctest; do
    stand_in $tool
done
expect 0 "--no-tests=error -R two words" scripts/test -R "two words"
