/* Gives the bytes of a file that may be compressed, or be in a tar or zip archive. */
#ifndef TOOLS_TEXT_UNPACK_H
#define TOOLS_TEXT_UNPACK_H

#include <stddef.h>

typedef struct unpacker unpacker;

/* Owns the descriptor, and gives NULL only without memory. The members of an archive that count end
 * in one of `suffixes`, such as "csv|tsv". Of several, the one named after `path` is read, or with
 * a NULL path the one named after its folder. Both strings must last. */
unpacker *unpack_open(int descriptor, const char *path, const char *suffixes);

/* The next bytes, which last until the next call. 0 at the end, and on failure. The end comes only
 * once the whole archive has proved sound. */
size_t unpack_next(unpacker *u, const unsigned char **bytes);

/* "" until something fails. */
const char *unpack_error(const unpacker *u);

void unpack_close(unpacker *u);

#endif
