/* The command line of a program that reads one file. On failure these calls print and exit. */
#ifndef TOOLS_TEXT_COMMAND_H
#define TOOLS_TEXT_COMMAND_H

#include "lines.h"

#include <umnest/arena.h>

typedef struct command_line {
    const char *path; /* NULL if none was given, "-" for standard input */
    bool csv;
} command_line;

/* `usage` opens the text of --help. */
command_line command_parse(int argc, char **argv, const char *usage);

/* `suffixes` picks the members of an archive, as for unpack_open. */
line_reader command_open(command_line command, const char *suffixes);

/* Closes the input and reports the reader's error, if it has one. */
void command_close(command_line command, line_reader *reader);

/* Reports um_error() unless the library call succeeded. */
void command_require(bool succeeded);

/* Says which processor did the work, then makes sure that all output was written. */
void command_finish(command_line command, const um_arena *arena);

#endif
