#include "fortified.h"

#include <stdarg.h>

char *fortified_asprintf(int number) {
    char *text = NULL;
    return asprintf(&text, "n=%d", number) < 0 ? NULL : text;
}

char *fortified_vasprintf(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : text;
}

char *fortified_getline(FILE *file) {
    char *line = NULL;
    size_t room = 0;
    (void)!getline(&line, &room, file);
    return line;
}
