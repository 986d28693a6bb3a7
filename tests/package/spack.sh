#!/bin/sh
# spack.sh SOURCE_DIR: the recipe keeps up with the build. CMake only warns of an unknown option.
set -eu
cd "$1"
recipe=packaging/spack_repo/umnest/packages/umnest/package.py

fail() {
    echo "$recipe: $1"
    exit 1
}

options=$(grep -oE 'UMNEST_[A-Z_]+' $recipe) || fail "it sets no option"
for option in $options; do
    grep -q "option($option " CMakeLists.txt || fail "the build has no option $option"
done
least=$(sed -nE 's/^cmake_minimum_required\(VERSION ([0-9]+\.[0-9]+).*/cmake@\1/p' CMakeLists.txt
    sed -nE 's/.*IMPORTED_TARGET (lib)?(\w+)>=([0-9.]+)\)/\2@\3/p' cmake/dependencies.cmake)
[ "$(echo "$least" | wc -l)" -ge 3 ] || fail "the build's least versions were not found"
for package in $least; do
    grep -qF "depends_on(\"$package:" $recipe || fail "it must depend on $package or later"
done
