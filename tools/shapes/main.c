/* umnest-shapes: generates the shapes of a header's structs from a short description.
 *
 * header.c and types.c read the header, and rules.c the description. plan.c walks each struct
 * beside its lines, select.c reports what is missing, and output.c writes the result. A draft is
 * the same walk, with guess.c supplying every line from what names.c reads in the names. */
#include "draft.h"
#include "files.h"
#include "output.h"
#include "select.h"

#include <err.h>
#include <getopt.h>
#include <stdlib.h>

enum { WRONG_USAGE = 2 };

static const char usage[] =
    "usage: umnest-shapes HEADER SHAPES [-o FILE] [-- FLAG...]\n"
    "       umnest-shapes --draft HEADER [STRUCT...] [-o FILE] [-- FLAG...]\n"
    "Writes a header that defines NAME_shape, a um_shape, for the structs of HEADER that the file "
    "SHAPES\n"
    "names or leads to. Each pointer needs a line there, such as `Matrix.values = self->count`.\n"
    "  --draft            write a SHAPES file, with a guess to confirm for every pointer\n"
    "  -o, --output FILE  write there, and not to standard output\n"
    "  --depfile FILE     also write a rule for make or ninja that lists the files read\n"
    "  -h, --help         print this text\n"
    "  --version          print the version\n"
    "The flags are the compiler's, such as -Iinclude and -DNDEBUG; @FILE reads one from each "
    "line.\n"
    "\n"
    "A draft gives a count only where a number is named after the array, the struct has a\n"
    "plain count or rows and columns, arrays follow a count, or two pointers are named as the\n"
    "ends. Without STRUCT it covers the structs of the header and of its parts.\n"
    "\n"
    "- HEADER is read as C, or else as C++, and after <stdbool.h>, <stddef.h>, <stdint.h>,\n"
    "  <stdio.h> or <cuda_runtime.h> if it needs them. __CUDACC__ is not defined. Add -xc++\n"
    "  if it declares other types for C++, and -I for a CUDA outside /usr/local/cuda.\n"
    "- C++ references, base classes, virtual functions, private pointers and templates that\n"
    "  hold pointers are refused. Of structs that share a name, lines can name only the\n"
    "  first.\n"
    "- clang 14 needs -mavx512fp16 for _Float16. If a struct embeds an omp_lock_t, the output\n"
    "  compiles only with clang, whose locks differ in size from GCC's.\n"
    "- SHAPES has at most 16 MiB, and is ASCII outside its comments and literals.\n"
    "\n"
    "After an error nothing is written. The exit status is then 1, or 2 for a wrong command\n"
    "line.\n";

typedef struct command {
    bool is_draft;
    const char *header, *output, *depfile;
    list operands, flags;
} command;

static void add_flag(command *given, const char *flag) {
    if (flag[0] != '@') {
        list_add(&given->flags, flag);
        return;
    }
    FOR_EACH (const char, line, read_lines(flag + 1))
        if (*line)
            list_add(&given->flags, line);
}

static command parse_command(int argc, char **argv) {
    enum { OPERAND = 1 }; /* what getopt calls one, when its string starts with - */
    static const struct option options[] = {
        {"draft", no_argument, NULL, 'd'},         {"output", required_argument, NULL, 'o'},
        {"depfile", required_argument, NULL, 'M'}, {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},       {0}};
    command given = {0};
    for (int option; (option = getopt_long(argc, argv, "-ho:", options, NULL)) != -1;) {
        if (option == 'h' || option == 'V') {
            write_file(NULL, option == 'h' ? usage : "umnest-shapes " UMNEST_VERSION "\n");
            exit(EXIT_SUCCESS);
        }
        if (option == 'd')
            given.is_draft = true;
        else if (option == 'o')
            given.output = equal(optarg, "-") ? NULL : optarg;
        else if (option == 'M')
            given.depfile = optarg;
        else if (option == OPERAND && !given.header)
            given.header = optarg;
        else if (option == OPERAND)
            list_add(&given.operands, optarg);
        else
            errx(WRONG_USAGE, "the compiler's flags go after --; try --help");
    }
    if (!given.header || (!given.is_draft && given.operands.count != 1))
        errx(WRONG_USAGE, "give a header and a .shapes file, or --draft and a header; try --help");
    if (ends_with(given.header, ".shapes"))
        errx(WRONG_USAGE, "give the header first, and then the .shapes file");
    if (given.depfile && !given.output)
        errx(WRONG_USAGE, "--depfile needs -o");
    while (optind < argc)
        add_flag(&given, argv[optind++]);
    return given;
}

static void protect(const command *given, list inputs) {
    FOR_EACH (const char, input, inputs)
        if ((given->output && is_same_file(given->output, input)) ||
            (given->depfile && is_same_file(given->depfile, input)))
            errx(WRONG_USAGE, "the output would replace %s, which is an input; name another",
                 input);
}

int main(int argc, char **argv) {
    command given = parse_command(argc, argv);
    /* A second draft must not undo the work of confirming the first. */
    if (given.is_draft && given.output && !starts_with(given.output, "/dev/") &&
        real_path(given.output))
        errx(EXIT_FAILURE, "%s exists, and a draft replaces nothing; remove it, or name another",
             given.output);
    header *source = header_read(given.header, given.flags);
    const char *shapes = given.is_draft ? NULL : given.operands.first->item;
    if (shapes)
        list_add(&source->files, shapes);
    protect(&given, source->files);

    const char *result = NULL;
    if (shapes) {
        const plan *whole = plan_required_shapes(rules_read(source, shapes));
        check_expressions(whole);
        result = write_header(whole, given.output);
    } else {
        result = write_draft(source, given.operands);
    }
    if (shapes && !header_can_be_repeated(source))
        report_warning((place){source->found_at, 0},
                       "the output includes this header, which cannot be included twice; put an "
                       "include guard around its definitions, or include only the output");
    if (given.depfile)
        write_file(given.depfile, spell_dependencies(given.output, source->files));
    write_file(given.output, result);
    return EXIT_SUCCESS;
}
