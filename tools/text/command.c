#include "command.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void flush_output(void) {
    if (fflush(stdout) != 0 || ferror(stdout))
        err(EXIT_FAILURE, "cannot write the output");
}

static void print_help(const char *usage) {
    printf("%s\n"
           "FILE is ASCII or UTF-8, and - is standard input. It may be compressed by gzip, bzip2,\n"
           "xz or zstd, or be a tar or zip archive. Of several members, the one named after the\n"
           "archive is read, or on standard input the one named after its folder. A file that is\n"
           "refused gives no results, and the message names the line.\n"
           "\n"
           "  --csv       print CSV; everything else goes to standard error\n"
           "  --version   print the version\n"
           "  -h, --help  print this text\n"
           "UMNEST_MEMORY=managed, mirrored, pinned or host picks the memory kind.\n"
           "The exit status is 2 for a wrong command line, and 1 for any other failure.\n",
           usage);
    flush_output();
}

command_line command_parse(int argc, char **argv, const char *usage) {
    static const struct option options[] = {{"csv", no_argument, NULL, 'c'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, 'v'},
                                            {0}};
    command_line command = {0};
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == 'h') {
            print_help(usage);
            exit(EXIT_SUCCESS);
        }
        if (option == 'v') {
            printf("%s %s\n", program_invocation_short_name, um_version());
            flush_output();
            exit(EXIT_SUCCESS);
        }
        if (option != 'c')
            errx(2, "try --help");
        command.csv = true;
    }
    if (argc - optind > 1)
        errx(2, "give one file at a time; try --help");
    command.path = argv[optind];
    return command;
}

static bool reads_standard_input(command_line command) {
    return strcmp(command.path, "-") == 0;
}

line_reader command_open(command_line command, const char *suffixes) {
    if (!command.path)
        errx(2, "give a file, or - for standard input; try --help");
    setlocale(LC_CTYPE, "C.UTF-8"); /* or libarchive gives no name that is not ASCII */
    const char *path = reads_standard_input(command) ? NULL : command.path;
    int descriptor = path ? open(path, O_RDONLY) : STDIN_FILENO;
    unpacker *file = descriptor < 0 ? NULL : unpack_open(descriptor, path, suffixes);
    if (!file)
        err(EXIT_FAILURE, "cannot open %s", command.path);
    return (line_reader){.file = file, .notes = stderr};
}

void command_close(command_line command, line_reader *reader) {
    lines_close(reader);
    if (reader->error[0])
        errx(EXIT_FAILURE, "%s: %s",
             reads_standard_input(command) ? "standard input" : command.path, reader->error);
}

void command_require(bool succeeded) {
    if (!succeeded)
        errx(EXIT_FAILURE, "%s", um_error());
}

void command_finish(command_line command, const um_arena *arena) {
    FILE *notes = command.csv ? stderr : stdout;
    const char *memory = um_memory_name(um_arena_memory(arena));
    flush_output();
    if (um_arena_device(arena) >= 0)
        fprintf(notes, "Computed on GPU %d, in %s memory.\n", um_arena_device(arena), memory);
    else
        fprintf(notes, "Computed on the CPU, in %s memory.\n", memory);
    flush_output();
}
