# shellcheck shell=sh
# End-to-end tests of umnest-shapes: its messages, its drafts, and how its output compiles.
# shellcheck source=tests/tools/expect.sh
. "$(dirname "$0")/../expect.sh"

strict="-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror"
cp "$here/model.h" "$here/model.shapes" .

# compile COMPILER FILE [FLAG...]
compile() {
    compiler=$1
    echo "#include \"$2\"" >user
    shift 2
    # shellcheck disable=SC2086 # $strict is a list
    case $compiler in
    *nvcc) "$compiler" -x cu -arch=sm_75 -Werror=all-warnings -Xcompiler=-Wall,-Wextra,-Werror \
        -I"$here/../../../include" -c user -o user.o "$@" ;;
    *++) "$compiler" -x c++ -std=c++17 $strict -I"$here/../../../include" -fsyntax-only user "$@" ;;
    *) "$compiler" -x c -std=c11 $strict -I"$here/../../../include" -fsyntax-only user "$@" ;;
    esac >out 2>err
}

header() {
    printf '%s\n' '#pragma once' "$@" >a.h
}

# refused MESSAGE LINE...
refused() {
    message=$1
    shift
    printf '%s\n' "$@" >a.shapes
    run 1 a.h a.shapes -o a_shapes.h
    has err "$message"
    [ ! -e a_shapes.h ] || fail "a refusal wrote its output"
}

compiles() {
    command -v "$1" >/dev/null || exit 77
    run 0 model.h model.shapes -o model_shapes.h
    [ ! -s err ] || fail "a good file drew a warning"
    # C++ has anonymous structs and flexible members only as extensions.
    case $1 in clang++) set -- "$1" -Wno-pedantic -Wno-nested-anon-types -Wno-c99-extensions ;; esac
    compiler=$1
    shift
    compile "$compiler" model_shapes.h "$@" || fail "the output does not compile"
}

stale() {
    header 'struct s { int n, m; float *p; union { char c; long l; }; };'
    echo 's.p = self->n' >a.shapes
    run 0 a.h a.shapes -o a_shapes.h
    compile cc a_shapes.h || fail "the output does not compile"
    for members in 'int m, n; float *p; union { char c; long l; };' \
        'int n, m; float *p; union { char c; long l; }; int *added;' \
        'int n, m; float *p; union { short c; long l; };'; do
        header "struct s { $members };"
        ! compile cc a_shapes.h || fail "a stale file compiles with: $members"
        has err 'generate this file again'
    done
}

missing_lines() {
    header '#include <pthread.h>' 'struct in { int *q; };' 'struct flex { int n; int *rows[]; };' \
        'typedef struct { int n; float *p; } S;' \
        'struct all { S *s; char **t; void (*f)(void); struct in in; pthread_mutex_t lock; };' \
        'struct u { int tag; union { long n; S s; } as; };' 'struct top { struct flex *f; };'
    refused '^a.h:5: error: S.p \(float \*\) is a pointer that no line' 'all.s = 1' 'all.t = 2'
    has err '^    S.p = self->n$'
    for subject in 'all.t\[i\]' all.f in.q all.lock; do
        has err "error: $subject "
    done
    refused 'u.as.s .* is in a union' 'shape u' 'S.p = 1'
    refused 'flex.rows .* no line gives its count' 'flex.rows[i] = 1'
    refused 'a.shapes:1: .* flexible array member rows' 'top.f = 2' 'flex.rows = self->n' 'flex.rows[i] = 1'
    refused 'no line names a struct' '# nothing'
}

# shellcheck disable=SC2016 # the backquotes are the messages' own
wrong_lines() {
    header 'typedef struct { int count; float *values, **rows; void *any; char name[8];' \
        'int (*call)(int); } Matrix;' 'struct list { struct list *next; char *name; };'
    refused '^a.shapes:2: error: .*did you mean Matrix' '' 'Matrx.values = 1'
    refused 'no member valeus; did you mean values' 'Matrix.valeus = 1'
    refused 'holds no pointer' 'Matrix.count = 1'
    refused 'array with no pointers' 'Matrix.name = string'
    refused 'points at a function' 'Matrix.call = 1'
    refused 'write `bytes EXPRESSION`' 'Matrix.any = self->count'
    refused 'for numbers, write `bytes COUNT' 'Matrix.any = self->count as double'
    refused 'write Matrix.rows\[i\] = string' 'Matrix.rows = string'
    refused 'neither a pointer nor an array' 'Matrix.values[i][j] = 1'
    refused 'write Matrix.rows\[i\]\[j\].name' 'Matrix.rows[i].name = 1'
    refused 'if i == 0' 'Matrix.rows[0] = 1'
    refused 'cannot take `of`' 'Matrix.any = bytes 4 of 8'
    refused 'something must follow `of`' 'Matrix.values = 1 of'
    refused 'write self->count' 'Matrix.values = 1 of count'
    refused 'write self->count' 'Matrix.values = count'
    refused 'add a line `context TYPE`' 'Matrix.values = context->count'
    refused 'line 1 already describes' 'Matrix.values = 1' 'Matrix.values = 2'
    refused 'never reads the item' 'Matrix.rows = until item == NULL'
    refused 'no statement' 'Matrix.values = 1); } int main() { (1' 'Matrix.values = 1;'
    refused 'is missing' 'Matrix.values = (1'
    refused 'not plain ASCII' "$(printf 'Matrix.values =\302\2401')"
    refused 'would never end' 'list.next = 1' 'list.name = string' 'list.next[i].name = drop'
    refused 'a.shapes:3: .* no effect' 'list.next = drop' 'list.name = drop' 'list.next[i].name = drop'
    refused "a.shapes:2: error: no member named 'size'" 'list.next = 1' 'list.name = self->size'
    refused 'a.shapes:2: .* not an integer' 'list.next = 1' 'list.name = self->next'
    refused 'a.shapes:1: .*strng.* the keywords are' 'list.name = strng' 'list.next = 1'
    refused 'a.shapes:1: .*Nothing' 'context Nothing' 'list.next = 1' 'list.name = 1'
}

drafts() {
    header 'typedef struct node { struct node *kids, *parent; int n_kids; } Node;' \
        'typedef struct { int rows, cols; double **cells; const char *title; FILE *log; Node *root;' \
        'enum { IS_REAL, IS_TEXT } kind; union { double real; char *text; } as; } Sheet;'
    run 0 --draft a.h -o a.shapes
    sed -n 's/ *#.*//; s/  */ /g; /./p' a.shapes >out
    prints 'Node.kids = ? self->n_kids' 'Node.parent = ? link' 'Sheet.cells = ? self->rows' \
        'Sheet.cells[i] = ? self->cols' 'Sheet.title = ? string' 'Sheet.log = ? drop' \
        'Sheet.root = ? 1' 'Sheet.as.text = ? string if self->kind == IS_TEXT'
    run 1 a.h a.shapes
    has err 'Node.kids is only a guess'
    run 1 --draft a.h -o a.shapes
    has err 'a draft replaces nothing'
    sed 's/= ? /= /' a.shapes >confirmed
    run 0 a.h confirmed -o a_shapes.h
    compile cc a_shapes.h || fail "the confirmed draft does not compile"
    run 0 --draft a.h Node
    ! grep Sheet out || fail "a draft holds a struct that was not asked for"
}

# Each line of habits.h has the right guesses for its members in a comment.
guesses() {
    run 0 --draft "$here/habits.h"
    [ ! -s err ] || fail "the draft drew a warning"
    sed 's/= ? /= /' out >confirmed
    sed -n 's/ *#.*//; s/^[^.]*\.//; s/self->//g; s/ *= ? / = /p' out >guessed
    sed -n 's,.*// ,,p' "$here/habits.h" | sed 's/; /\n/g' | diff - guessed || fail "wrong guesses"
    run 1 "$here/habits.h" confirmed
    has err 'replace COUNT with an expression'
    sed -i 's/COUNT/1/' confirmed
    run 0 "$here/habits.h" confirmed -o a_shapes.h
    compile cc a_shapes.h || fail "the confirmed draft does not compile"
}

drafts_of_libraries() {
    echo 'struct sparse { int nzmax, m, n, *p, *i; };' >a_int.h
    header 'struct pool { struct pool *next; };' '#include "a_int.h"'
    run 0 --draft a.h
    has out '^sparse.p = . self->n \+ 1 '
    has out '^sparse.i = . self->nzmax '
}

templates() {
    header 'template <class T> struct pair { T at[2]; pair() {} };' \
        'template <class T> struct heir : pair<T> {};' \
        'struct plain { pair<float> one, *many; };' \
        'struct hiding { pair<int *> two; };' 'struct inheriting { heir<int *> two; };'
    refused 'two .* by hand' 'shape hiding'
    refused 'two .* by hand' 'shape inheriting'
    echo 'plain.many = 3' >a.shapes
    run 0 a.h a.shapes -o a_shapes.h
    compile c++ a_shapes.h || fail "the output does not compile"
}

# Each of these would copy a struct without the rest of its last member.
unsized_tails() {
    header 'typedef struct { char *label; int n; float at[1]; } Wave;' \
        'typedef struct { int n; char *at[1]; } Words;' \
        'typedef struct { int tag; union { long number[9]; Wave wave; } as; } Value;' \
        'struct a { Wave *p; }; struct b { Value *p; }; struct c { Words *p; };'
    cut='a.shapes:1: .* flexible array member at'
    refused "$cut" 'a.p = 2' 'a.p[i].label = drop' 'Wave.at = self->n'
    refused "$cut" 'a.p = 1 of 2' 'Wave.label = drop' 'Wave.at = self->n'
    refused "$cut" 'a.p = 1' 'Wave.label = drop' 'Wave.at = self->n if self->n > 0'
    refused "$cut" 'b.p = 1' 'Value.as.wave = 1 if self->tag' 'Wave.label = drop' 'Wave.at = self->n'
    refused "$cut" 'c.p = 1' 'c.p[i].at = drop' 'Words.at = self->n' 'Words.at[i] = string' 'shape Words'
}

# Versions of libclang name these in different ways.
nameless_structs() {
    header 'typedef struct { int n; float *p; } *Handle;' 'typedef struct { Handle h; } Pair[2];' \
        'typedef union { float *p; } **Table;' 'typedef struct { int *q; } Same;' \
        'struct all { Pair pair; Table table; Same same; struct { int *r; } in; };' \
        '#ifndef __cplusplus' 'struct Same { char *name; };' '#endif'
    printf '%s\n' 'Handle.p = self->n' 'Pair.h = 1' 'Table.p = 1' 'Same.q = 1' 'all.table = 1' \
        'all.table[i] = 1' 'all.in.r = 1' >a.shapes
    for language in c++ c; do
        run 0 a.h a.shapes -o a_shapes.h -- "-x$language"
        has a_shapes.h 'void Handle_shape'
        compile c++ a_shapes.h -Wno-subobject-linkage || fail "the output does not compile as C++"
    done
    compile cc a_shapes.h || fail "the output does not compile as C"
    echo 'struct Same.name = string' >a.shapes
    run 0 a.h a.shapes
    run 0 --draft a.h Handle
    has out '^Handle.p = . self->n '
}

classes_left_out() {
    header 'struct Body { virtual float mass(); float *position; };'
    run 1 --draft a.h
    has err '^a.h:2: warning: Body is left out, since it has a virtual function'
    ! grep 'no struct here' err || fail "a pointer is denied"
    header 'struct Base { float *p; };' 'struct Heir : Base {};' \
        'template <class T> struct Span { T *at; };' 'template <class T> struct Plain { T at; };'
    run 0 --draft a.h
    has out '^Base.p '
    has err 'Heir is left out, since it has a base class'
    has err 'Span is left out, since it is a template'
    ! grep Plain err || fail "a template with no pointer is reported"
    header 'struct Point { float x; };'
    run 0 --draft a.h
    has err 'no struct here has a pointer'
}

include_guards() {
    echo 'List.at = 1' >a.shapes
    list='typedef struct { float *at; } List;'
    printf '%s\n' '#ifndef A_H' '#define A_H' "$list" '#endif' '#ifdef IMPLEMENTATION' \
        'int version = 1;' '#endif' >a.h
    run 0 a.h a.shapes
    [ ! -s err ] || fail "a library in one file drew a warning"
    run 0 a.h a.shapes -- -DIMPLEMENTATION
    has err 'cannot be included twice'
    echo "$list" >a.h
    run 0 a.h a.shapes
    has err 'cannot be included twice'
}

hidden_members() {
    header 'class point { float x, y; public: float norm() const; };' \
        'struct cloud { int n; point middle, *at; };' 'class owner { int *values; };'
    refused '^a.h:4: error: values .* is not public' 'shape owner'
    run 0 --draft a.h cloud
    has out '^cloud.at = . self->n '
    echo 'cloud.at = self->n' >a.shapes
    run 0 a.h a.shapes -o a_shapes.h
    compile c++ a_shapes.h || fail "the output does not compile"
}

# cuda_header NVCC FOLDER: a header that counts on what nvcc includes unasked.
cuda_header() {
    header '#include <cuda_fp16.h>' 'struct halves { int n; __half *at; };'
    mv a.h halves.h
    header 'struct __align__(16) cloud { int n; float3 *at; cudaStream_t stream;' \
        '__device__ float3 mine() const { return at[threadIdx.x]; } };' \
        '__global__ void step(cloud *c);' '#include "halves.h"'
    printf '%s\n' 'cloud.at = self->n' 'cloud.stream = keep' 'halves.at = self->n' >a.shapes
    run 0 a.h a.shapes -o a_shapes.h -- "-I$2"
    compile "$1" a_shapes.h || fail "the output does not compile"
}

saved_forms() {
    run 0 model.h model.shapes
    mv out clean
    { printf '\357\273\277' && sed 's/$/\r/; s/= drop/= DROP/; s/  */\t/' "$here/model.shapes"; } >model.shapes
    run 0 model.h model.shapes
    [ "$(grep -c UM_DROP out)" -eq "$(grep -c UM_DROP clean)" ] || fail "a file from Windows differs"
    tr '\n' '\r' <"$here/model.shapes" >model.shapes
    run 0 model.h model.shapes
    cmp clean out || fail "a file with bare returns differs"
    printf 'T\0r\0' >model.shapes
    run 1 model.h model.shapes
    has err UTF-16
}

command_line() {
    run 0 --help
    run 0 --version
    prints "umnest-shapes $1"
    run 2 model.h
    run 2 model.h model.shapes -Iinclude
    run 2 model.h model.shapes -o model.h
    run 1 model.h absent
    run 1 absent.h model.shapes
    has err 'file not found'
    run 1 model.h model.shapes -o /dev/full
    has err 'cannot write'

    mkdir 'in c' made
    echo 'struct s { ELEMENT *p; }; int s_shape(void);' >'in c/b.h'
    header 'extern "C" {' '#include <b.h>' '}'
    printf '%s\n' 's.p = 1' >'a "b".shapes'
    run 1 a.h 'a "b".shapes' -- '-Iin c' -DELEMENT=int
    has err 's_shape is taken'
    echo 'shape s as walk_s' >>'a "b".shapes'
    run 0 a.h 'a "b".shapes' -o made/a.h --depfile made/a.d -- '-Iin c' -DELEMENT=int
    has made/a.d 'in\\ c/b.h'
    has made/a.h '^#include "../a.h"'
    compile c++ made/a.h '-Iin c' -DELEMENT=int || fail "the output for C++ does not compile"
}

shift
"$@"
