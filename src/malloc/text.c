/* The calls that allocate for a string. The C library would use its own malloc and realloc inside
 * them, so it works on a buffer of its own, and the result is copied. */
#include "wrap.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

/* What _FORTIFY_SOURCE calls. */
int umi_wrap_asprintf_chk(char **result, int flag, const char *format,
                          ...) __asm__("__wrap___asprintf_chk");
int umi_wrap_vasprintf_chk(char **result, int flag, const char *format,
                           va_list arguments) __asm__("__wrap___vasprintf_chk");
__typeof__(umi_wrap_vasprintf_chk) real_vasprintf_chk __asm__(UMI_REAL_PREFIX "__vasprintf_chk");

UMI_REAL(vasprintf);
UMI_REAL(getdelim);
UMI_REAL(realpath);

UMI_WRAP(strdup);
UMI_WRAP(strndup);
UMI_WRAP(wcsdup);
UMI_WRAP(asprintf);
UMI_WRAP(vasprintf);
UMI_WRAP(getline);
UMI_WRAP(getdelim);
UMI_WRAP(realpath);

UMI_WRAP_ALIAS(__strdup, strdup);
UMI_WRAP_ALIAS(__strndup, strndup);
UMI_WRAP_ALIAS(__asprintf, asprintf);
UMI_WRAP_ALIAS(__getdelim, getdelim);

static char *copy_of(const char *text, size_t length) {
    char *copy = umi_wrap_malloc(length + 1);
    if (copy) {
        memcpy(copy, text, length);
        copy[length] = '\0';
    }
    return copy;
}

/* Replaces a string that the C library made. */
static char *adopt(char *text, size_t length) {
    if (!umi_is_redirected())
        return text;
    char *copy = copy_of(text, length);
    umi_wrap_free(text);
    if (!copy)
        errno = ENOMEM;
    return copy;
}

char *umi_wrap_strdup(const char *text) {
    return copy_of(text, strlen(text));
}

char *umi_wrap_strndup(const char *text, size_t most) {
    return copy_of(text, strnlen(text, most));
}

wchar_t *umi_wrap_wcsdup(const wchar_t *text) {
    size_t bytes = (wcslen(text) + 1) * sizeof *text;
    wchar_t *copy = umi_wrap_malloc(bytes);
    return copy ? memcpy(copy, text, bytes) : NULL;
}

char *umi_wrap_realpath(const char *path, char *buffer) {
    char *found = real_realpath(path, buffer);
    return found && !buffer ? adopt(found, strlen(found)) : found;
}

static int adopt_printed(char **result, int length) {
    return length < 0 || (*result = adopt(*result, (size_t)length)) ? length : -1;
}

int umi_wrap_vasprintf(char **result, const char *format, va_list arguments) {
    return adopt_printed(result, real_vasprintf(result, format, arguments));
}

int umi_wrap_vasprintf_chk(char **result, int flag, const char *format, va_list arguments) {
    return adopt_printed(result, real_vasprintf_chk(result, flag, format, arguments));
}

int umi_wrap_asprintf(char **result, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = umi_wrap_vasprintf(result, format, arguments);
    va_end(arguments);
    return length;
}

int umi_wrap_asprintf_chk(char **result, int flag, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = umi_wrap_vasprintf_chk(result, flag, format, arguments);
    va_end(arguments);
    return length;
}

/* As in glibc, a buffer with no room counts as none. */
static bool make_room(char **line, size_t *room, size_t bytes) {
    char *old = *room ? *line : NULL;
    if (old && bytes <= *room)
        return true;
    char *grown = umi_wrap_realloc(old, bytes);
    if (grown) {
        *line = grown;
        *room = bytes;
    }
    return grown != NULL;
}

static bool can_be_written(um_arena *arena) {
    um_arena_stats stats = {.size = sizeof stats};
    return um_arena_get_stats(arena, &stats) == UM_OK && !stats.on_device;
}

ssize_t umi_wrap_getdelim(char **line, size_t *room, int delimiter, FILE *file) {
    um_arena *owner = NULL;
    bool is_new = line && room && (!*line || *room == 0);
    if (!line || !room || !(is_new ? umi_is_redirected() : um_owner_(*line, &owner, NULL)))
        return real_getdelim(line, room, delimiter, file);
    /* What can be refused is refused before a line is taken from the file. */
    if (is_new ? !make_room(line, room, 1) : !can_be_written(owner)) {
        errno = ENOMEM;
        return -1;
    }
    if (is_new)
        **line = '\0';
    char *read = NULL;
    size_t read_room = 0;
    ssize_t length = real_getdelim(&read, &read_room, delimiter, file);
    if (length >= 0 && make_room(line, room, (size_t)length + 1))
        memcpy(*line, read, (size_t)length + 1);
    else
        length = -1;
    const int saved = errno;
    umi_wrap_free(read);
    errno = saved;
    return length;
}

ssize_t umi_wrap_getline(char **line, size_t *room, FILE *file) {
    return umi_wrap_getdelim(line, room, '\n', file);
}
