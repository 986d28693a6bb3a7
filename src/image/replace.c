/* Replaces a file whole or not at all: the contents go to a new file in the same folder, reach the
 * disk, and only then take the old one's name. In all else it acts as writing to the file would: it
 * follows symbolic links, obeys the permissions, and keeps the owner, the mode and the extended
 * attributes, among which is the ACL. Where it cannot, it fails. */
#include "image.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACCESS_ACL "system.posix_acl_access"

enum { MOST_SYMLINKS = 40 }; /* Linux's own limit */

/* Each step returns false with errno set. */
typedef struct replacement {
    char path[PATH_MAX], draft[PATH_MAX];
    bool exists;
    struct stat old;
    char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX], draft_value[XATTR_SIZE_MAX];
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
            file = open(r->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, r->exists ? 0200 : 0666);
    } while (file < 0 && errno == EEXIST);
    return file;
}

/* These vouch for the old contents, and a write would drop or renew them. */
static bool is_of_contents(const char *name) {
    return !strcmp(name, "security.capability") || !strcmp(name, "security.ima") ||
           !strcmp(name, "security.evm");
}

/* A label that the process may not set is no obstacle if the folder has given the same. */
static bool copy_attribute(replacement *r, int file, const char *name) {
    const ssize_t bytes = getxattr(r->path, name, r->value, sizeof r->value);
    return bytes >= 0 && ((fgetxattr(file, name, r->draft_value, sizeof r->draft_value) == bytes &&
                           memcmp(r->value, r->draft_value, (size_t)bytes) == 0) ||
                          fsetxattr(file, name, r->value, (size_t)bytes, 0) == 0);
}

static bool copy_attributes(replacement *r, int file) {
    const ssize_t bytes = listxattr(r->path, r->names, sizeof r->names);
    for (const char *name = r->names; name - r->names < bytes; name += strlen(name) + 1)
        if (!is_of_contents(name) && !copy_attribute(r, file, name))
            return false;
    return bytes >= 0 || errno == ENOTSUP;
}

/* The draft starts closed to all but its owner, and this order never opens it wider than the old
 * file: rights would go to the wrong group before the owner is set, the mode would wake an ACL from
 * the folder, and it would give the old ACL's mask to the group. Some file systems refuse any
 * change of owner or mode, so none is asked for needlessly. */
static bool inherit(replacement *r, int file) {
    const struct stat *old = &r->old;
    struct stat now;
    return fstat(file, &now) == 0 &&
           ((now.st_uid == old->st_uid && now.st_gid == old->st_gid) ||
            fchown(file, old->st_uid, old->st_gid) == 0) &&
           (fgetxattr(file, ACCESS_ACL, NULL, 0) < 0 || fremovexattr(file, ACCESS_ACL) == 0) &&
           copy_attributes(r, file) && fstat(file, &now) == 0 &&
           (now.st_mode == old->st_mode || fchmod(file, old->st_mode & ALLPERMS) == 0);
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

/* Makes the new name last through a power cut, if the folder may be read and can be flushed. */
static um_status sync_folder(const char *path, replacement *r) {
    const int folder =
        set_ending(r->path, folder_length(r->path), ".") ? open(r->path, O_RDONLY | O_CLOEXEC) : -1;
    if (folder < 0)
        return UM_OK;
    const int error = fsync(folder) == 0 || errno == EINVAL ? 0 : errno;
    (void)close(folder);
    return error ? UMI_FAIL(UM_ERROR_FILE,
                            "\"%.600s\" is replaced, but may not have reached the disk: %s; save "
                            "it again",
                            path, strerror(error))
                 : UM_OK;
}

static um_status fail(const char *path, const char *step) {
    return UMI_FAIL(UM_ERROR_FILE, "\"%.600s\" is not saved, and is left as it was: %s: %s", path,
                    step, strerror(errno));
}

static um_status find_old_file(const char *path, replacement *r) {
    r->exists = stat(path, &r->old) == 0;
    if ((!r->exists && errno != ENOENT) || !set_ending(r->path, 0, path) ||
        !follow_symlinks(r->path))
        return fail(path, "the path cannot be followed");
    if (!r->exists)
        return UM_OK;
    if (!S_ISREG(r->old.st_mode))
        return UMI_FAIL(UM_ERROR_FILE,
                        "\"%.600s\" is not a regular file; name one, or write what um_pack gives",
                        path);
    if (faccessat(AT_FDCWD, r->path, W_OK, AT_EACCESS) != 0)
        return fail(path, "it may not be written");
    if (r->old.st_nlink > 1)
        return UMI_FAIL(UM_ERROR_FILE,
                        "\"%.600s\" is not saved, since its other hard links would keep the old "
                        "contents; save under a new name, and rename that if they should",
                        path);
    return UM_OK;
}

static um_status replace(const char *path, replacement *r, const void *contents, size_t bytes) {
    UMI_TRY(find_old_file(path, r));
    const int file = create_draft(r);
    if (file < 0)
        return fail(path, "no file can be made in its folder");
    um_status status = UM_OK;
    if (r->exists && !inherit(r, file))
        status = fail(path, "save under a new name, since a new file cannot be given its owner, "
                            "mode and attributes");
    else if (!write_all(file, contents, bytes))
        status = fail(path, "the new file cannot be written");
    if (close(file) != 0 && status == UM_OK)
        status = fail(path, "the new file cannot be written");
    if (status == UM_OK && rename(r->draft, r->path) != 0)
        status = fail(path, "the new file cannot take its name");
    if (status == UM_OK)
        return sync_folder(path, r);
    (void)unlink(r->draft);
    return status;
}

um_status umi_replace_file(const char *path, const void *contents, size_t bytes) {
    replacement *r = malloc(sizeof *r);
    const um_status status = r ? replace(path, r, contents, bytes) : UMI_FAIL_HOST_MEMORY();
    free(r);
    return status;
}
