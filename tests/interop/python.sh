#!/bin/sh
# python.sh PACKAGE SCRIPT ARGUMENT...: runs a script on host memory, or reports it skipped without
# that package, or with a NumPy or PyArrow too old for it.
python3 -c "
import sys, numpy, $1
least = {'numpy': [2, 3], 'pyarrow': [17]}
for package in numpy, $1:
    if [int(n) for n in package.__version__.split('.')[:2]] < least[package.__name__]:
        sys.exit(package.__name__ + ' is too old')" || exit 77
shift
UMNEST_MEMORY=host exec python3 -B "$@"
