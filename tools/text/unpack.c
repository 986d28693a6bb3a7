/* The input is read once, since it may be a pipe. A member with the wanted name is passed on as it
 * comes. Any other may prove to be the only one, so the first waits in a temporary file.
 *
 * libarchive ignores gzip's checksum, and would pass damaged data as good. So zlib undoes that one
 * layer, and hands on all other bytes as they are. */
#include "unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <zlib.h>

enum { BLOCK_BYTES = 1 << 16, TAR_BLOCK_BYTES = 512 };

struct unpacker {
    gzFile file;
    struct archive *archive;
    const char *path, *suffixes;
    bool started, ended;
    FILE *first_member;
    size_t members, named; /* those that count, and those of them with the wanted name */
    char list[320], error[512];
    unsigned char packed[BLOCK_BYTES], text[BLOCK_BYTES];
};

__attribute__((format(printf, 2, 3))) static bool fail(unpacker *u, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!u->error[0])
        vsnprintf(u->error, sizeof u->error, format, arguments);
    va_end(arguments);
    return false;
}

static bool fail_in_archive(unpacker *u) {
    const char *reason = archive_error_string(u->archive);
    return fail(u, "the archive is cut short or damaged (%.100s); get a new copy",
                reason && *reason ? reason : "it ends early");
}

static la_ssize_t read_packed(struct archive *archive, void *context, const void **bytes) {
    (void)archive;
    unpacker *u = context;
    int size = gzread(u->file, u->packed, sizeof u->packed), code = Z_OK;
    *bytes = u->packed;
    gzerror(u->file, &code);
    if (code == Z_BUF_ERROR)
        fail(u, "the gzip data is cut short; get a whole copy");
    else if (code == Z_DATA_ERROR)
        fail(u, "the gzip data is damaged; get a new copy");
    else if (code != Z_OK)
        fail(u, "cannot read: %s", strerror(code == Z_ERRNO ? errno : ENOMEM));
    return code == Z_OK ? size : -1;
}

unpacker *unpack_open(int descriptor, const char *path, const char *suffixes) {
    unpacker *u = calloc(1, sizeof *u);
    if (!u)
        return NULL;
    u->path = path;
    u->suffixes = suffixes;
    u->file = gzdopen(descriptor, "r");
    u->archive = archive_read_new();
    if (u->file && u->archive)
        return u;
    unpack_close(u);
    return NULL;
}

static bool is_named_after_archive(const unpacker *u, const char *member) {
    const char *name = basename(member), *model = u->path ? basename(u->path) : name;
    size_t length = (size_t)(strrchr(name, '.') - name);
    if (!u->path && model > member) /* back to the start of the folder's name */
        for (model--; model > member && model[-1] != '/';)
            model--;
    if (model == name || strncasecmp(model, name, length) != 0)
        return false;
    return fnmatch("@(|/*|.tar|.tar.*|.+([!.]))", model + length, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* Hidden files do not count, since macOS adds one beside each member. */
static bool counts(const unpacker *u, struct archive_entry *entry) {
    char pattern[64];
    const char *member = archive_entry_pathname(entry);
    snprintf(pattern, sizeof pattern, "[!.]*.@(%s)", u->suffixes);
    return archive_entry_filetype(entry) == AE_IFREG &&
           fnmatch(pattern, basename(member), FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static void add_to_list(unpacker *u, const char *member) {
    size_t used = strlen(u->list), room = sizeof u->list - used;
    if ((size_t)snprintf(u->list + used, room, "%s%s", used ? ", " : "", member) >= room)
        memcpy(u->list + sizeof u->list - sizeof "...", "...", sizeof "...");
    u->members++;
}

static size_t read_member(unpacker *u) {
    la_ssize_t size = archive_read_data(u->archive, u->text, sizeof u->text);
    if (size < 0)
        fail_in_archive(u);
    return size < 0 ? 0 : (size_t)size;
}

static void keep_first_member(unpacker *u) {
    FILE *file = u->first_member = tmpfile();
    for (size_t size; file && !ferror(file) && (size = read_member(u));)
        fwrite(u->text, 1, size, file);
    if (!file || ferror(file) || fseek(file, 0, SEEK_SET) != 0)
        fail(u, "cannot unpack into /tmp: %s; unpack the archive yourself", strerror(errno));
}

static void judge_archive(unpacker *u) {
    /* libarchive takes a tar file that stops between two members for a whole one. */
    if ((archive_format(u->archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR &&
        archive_filter_bytes(u->archive, 0) - archive_read_header_position(u->archive) <
            TAR_BLOCK_BYTES)
        fail_in_archive(u);
    if (u->members == 0)
        fail(u,
             "the archive holds no file that ends in %s; unpack it, or if it is a spreadsheet, "
             "save it as text",
             u->suffixes);
    if (u->members > 1 && u->named != 1)
        fail(u, "the archive holds %zu files, and no single one is named after it; unpack one: %s",
             u->members, u->list);
}

/* Stops at the first member with the wanted name, and otherwise goes on to the archive's end. */
static void find_member(unpacker *u) {
    struct archive_entry *entry = NULL;
    while (!u->error[0]) {
        int status = archive_read_next_header(u->archive, &entry);
        if (status == ARCHIVE_EOF) {
            judge_archive(u);
            return;
        }
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN) {
            fail_in_archive(u);
        } else if (archive_format(u->archive) == ARCHIVE_FORMAT_RAW) {
            return;
        } else if (!archive_entry_pathname(entry)) {
            fail(u, "a name in the archive cannot be read; unpack it yourself");
        } else if (counts(u, entry)) {
            add_to_list(u, archive_entry_pathname(entry));
            if (is_named_after_archive(u, archive_entry_pathname(entry)) && u->named++ == 0)
                return;
            if (u->members == 1)
                keep_first_member(u);
        }
    }
}

static void start(unpacker *u) {
    u->started = true;
    archive_read_support_filter_bzip2(u->archive);
    archive_read_support_filter_xz(u->archive);
    archive_read_support_filter_zstd(u->archive);
    archive_read_support_format_tar(u->archive);
    archive_read_support_format_zip_streamable(u->archive);
    archive_read_support_format_raw(u->archive);
    /* This reads on past tar's end mark, as far as the compression's checksum. */
    archive_read_set_format_option(u->archive, "tar", "read_concatenated_archives", "1");
    int status = archive_read_open(u->archive, u, NULL, read_packed, NULL);
    u->ended = gztell(u->file) == 0; /* an empty file has no format */
    if (status == ARCHIVE_OK)
        find_member(u);
    else if (!u->ended)
        fail_in_archive(u);
}

size_t unpack_next(unpacker *u, const unsigned char **bytes) {
    size_t size = 0;
    *bytes = u->text;
    if (!u->started)
        start(u);
    if (u->error[0] || u->ended)
        return 0;
    if (u->first_member && !u->named) {
        size = fread(u->text, 1, sizeof u->text, u->first_member);
        if (ferror(u->first_member))
            fail(u, "cannot read: %s", strerror(errno));
    } else {
        size = read_member(u);
    }
    if (size)
        return size;
    if (u->named)
        find_member(u);
    u->ended = true;
    return 0;
}

const char *unpack_error(const unpacker *u) {
    return u->error;
}

void unpack_close(unpacker *u) {
    archive_read_free(u->archive);
    gzclose(u->file);
    if (u->first_member)
        fclose(u->first_member);
    free(u);
}
