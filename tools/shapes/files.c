#include "files.h"

#include <err.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_BYTES = 16 << 20, DOS_END_OF_FILE = 0x1a };
static const char byte_order_mark[] = "\xef\xbb\xbf";
static const char system_headers[] = "/usr/include/";

static char *read_text(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file)
        err(EXIT_FAILURE, "cannot open %s", path);
    char *contents = allocate_zeroed(MOST_BYTES + 2); /* only the pages in use cost anything */
    size_t length = fread(contents, 1, MOST_BYTES + 1, file);
    if (ferror(file))
        err(EXIT_FAILURE, "cannot read %s", path);
    fclose(file);
    if (strlen(contents) < length)
        errx(EXIT_FAILURE,
             "%s has a zero byte, so it is not plain text; save it as UTF-8 if it is UTF-16", path);
    if (length > MOST_BYTES)
        errx(EXIT_FAILURE, "%s is larger than the limit of %d MiB; split it", path,
             MOST_BYTES >> 20);
    if (length && contents[length - 1] == DOS_END_OF_FILE)
        contents[length - 1] = '\0';
    return contents;
}

list read_lines(const char *path) {
    list lines = {0};
    for (char *line = read_text(path); *line;) {
        char *end = line + strcspn(line, "\r\n");
        char *next = end + (starts_with(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        list_add(&lines,
                 starts_with(line, byte_order_mark) ? line + strlen(byte_order_mark) : line);
        line = next;
    }
    return lines;
}

void write_file(const char *path, const char *contents) {
    /* A device or a pipe cannot be replaced, and a link should stay one. */
    struct stat status;
    bool is_replaced = path && (stat(path, &status) != 0 || S_ISREG(status.st_mode));
    const char *target = is_replaced && real_path(path) ? real_path(path) : path;
    const char *written = is_replaced ? format("%s.%ld.partial", target, (long)getpid()) : target;
    FILE *file = written ? fopen(written, "w") : stdout;
    if (file && fputs(contents, file) >= 0 && fclose(file) == 0 &&
        (!is_replaced || rename(written, target) == 0))
        return;
    warn("cannot write %s", path ? path : "the output");
    if (is_replaced)
        unlink(written);
    exit(EXIT_FAILURE);
}

bool is_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

const char *real_path(const char *path) {
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? format("%s", resolved) : NULL;
}

const char *folder_of(const char *path) {
    return dirname(format("%s", path));
}

/* Both are real paths. */
static const char *relative_path(const char *folder, const char *file) {
    folder = equal(folder, "/") ? folder : format("%s/", folder);
    size_t shared = 0;
    for (size_t i = 0; folder[i] && folder[i] == file[i]; i++)
        shared = folder[i] == '/' ? i + 1 : shared;
    if (shared == 1) /* the two will hardly be moved together */
        return file;
    const char *path = file + shared;
    for (const char *at = folder + shared; (at = strchr(at, '/')); at++)
        path = format("../%s", path);
    return path;
}

const char *spell_include(const char *name, const char *output) {
    if (starts_with(name, system_headers))
        return format("<%s>", name + strlen(system_headers));
    if (!real_path(name))
        return format("<%s>", name);
    const char *folder =
        output && !starts_with(output, "/dev/") ? real_path(folder_of(output)) : NULL;
    const char *path = folder ? relative_path(folder, real_path(name)) : name;
    if (strpbrk(path, "\"\n\r"))
        errx(EXIT_FAILURE, "C cannot include a path with a quote or a line end; move %s", name);
    return format("\"%s\"", path);
}

static void append_escaped(text *rule, const char *path) {
    for (; *path; path++)
        append(rule, "%s%c", *path == '$' ? "$" : strchr(" #", *path) ? "\\" : "", *path);
}

const char *spell_dependencies(const char *output, list inputs) {
    text rule = {0};
    append_escaped(&rule, output);
    append(&rule, ":");
    FOR_EACH (const char, input, inputs) {
        append(&rule, " \\\n  ");
        /* Only the file system can resolve a .. that follows a link, and clang's paths have them.
         */
        append_escaped(&rule, strstr(input, "..") && real_path(input) ? real_path(input) : input);
    }
    append(&rule, "\n");
    return rule.characters;
}
