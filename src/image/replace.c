/* Replaces a file whole or not at all: the contents go to a new file in the same folder, reach the
 * disk, and only then take the old one's name. In all else it acts as writing to the file would: it
 * follows symbolic links, obeys and keeps the permissions, and keeps the owner if it may. */
#include "image.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_SYMLINKS = 40 }; /* Linux's own limit */

/* Each step returns false with errno set. */
typedef struct replacement {
    char path[PATH_MAX], draft[PATH_MAX];
    bool exists;
    struct stat old;
} replacement;

static size_t folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) + 1 : 0;
}

/* Puts `name` after the first `kept` characters of a path. */
static bool set_ending(char path[PATH_MAX], size_t kept, const char *name) {
    errno = ENAMETOOLONG;
    return (size_t)snprintf(path + kept, PATH_MAX - kept, "%s", name) < PATH_MAX - kept;
}

/* realpath would not do, since a symlink may lead to a file that is yet to be made. */
static bool follow_symlinks(char path[PATH_MAX]) {
    char target[PATH_MAX];
    for (int followed = 0; followed <= MOST_SYMLINKS; followed++) {
        ssize_t length = readlink(path, target, sizeof target - 1);
        if (length < 0)
            return errno == EINVAL || errno == ENOENT;
        target[length] = '\0';
        if (!set_ending(path, target[0] == '/' ? 0 : folder_length(path), target))
            return false;
    }
    errno = ELOOP;
    return false;
}

/* mkstemp would not do, since a new file's mode is for the umask and the folder to decide. */
static int create_draft(replacement *r) {
    static atomic_uint drafts;
    int file = -1;
    do {
        char name[48];
        snprintf(name, sizeof name, ".umnest-%d-%u.tmp", (int)getpid(), drafts++);
        memcpy(r->draft, r->path, sizeof r->draft);
        if (set_ending(r->draft, folder_length(r->path), name))
            file = open(r->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, r->exists ? 0600 : 0666);
    } while (file < 0 && errno == EEXIST);
    return file;
}

/* Some file systems keep no owners or modes, so a refusal is no failure. What the old group was
 * allowed does not pass to another. */
static void inherit_permissions(int file, const struct stat *old) {
    bool keeps_group =
        fchown(file, old->st_uid, old->st_gid) == 0 || fchown(file, (uid_t)-1, old->st_gid) == 0;
    mode_t for_others = old->st_mode & S_IRWXO;
    (void)fchmod(file,
                 old->st_mode & (S_IRWXU | S_IRWXO | (keeps_group ? S_IRWXG : for_others << 3)));
}

static bool write_all(int file, const char *contents, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        ssize_t written = write(file, contents + done, bytes - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return fsync(file) == 0;
}

/* Makes the new name last through a power cut. The save has happened by now, and cannot fail. */
static void sync_folder(char path[PATH_MAX]) {
    int folder = set_ending(path, folder_length(path), ".") ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (folder >= 0) {
        (void)fsync(folder);
        (void)close(folder);
    }
}

/* Returns 0 or an errno. */
static int fill_and_rename(const replacement *r, int file, const void *contents, size_t bytes) {
    if (r->exists)
        inherit_permissions(file, &r->old);
    int error = write_all(file, contents, bytes) ? 0 : errno;
    if (close(file) != 0 && !error)
        error = errno;
    if (!error && rename(r->draft, r->path) != 0)
        error = errno;
    if (error)
        (void)unlink(r->draft);
    return error;
}

static um_status fail(const char *path, const char *step, int error) {
    return UMI_FAIL(UM_ERROR_FILE, "\"%.600s\" is not saved, and is left as it was: %s: %s", path,
                    step, strerror(error));
}

um_status umi_replace_file(const char *path, const void *contents, size_t bytes) {
    replacement r = {0};
    r.exists = stat(path, &r.old) == 0;
    if ((!r.exists && errno != ENOENT) || !set_ending(r.path, 0, path) || !follow_symlinks(r.path))
        return fail(path, "the path cannot be followed", errno);
    if (r.exists && !S_ISREG(r.old.st_mode))
        return UMI_FAIL(UM_ERROR_FILE,
                        "\"%.600s\" is not a regular file; name one, or write what um_pack gives",
                        path);
    if (r.exists && faccessat(AT_FDCWD, r.path, W_OK, AT_EACCESS) != 0)
        return fail(path, "it may not be written", errno);
    int file = create_draft(&r);
    if (file < 0)
        return fail(path, "no file can be made in its folder", errno);
    int error = fill_and_rename(&r, file, contents, bytes);
    if (error)
        return fail(path, "the new file cannot be written", error);
    sync_folder(r.path);
    return UM_OK;
}
