/* A save replaces a file whole or not at all, and otherwise acts as writing to it would. */
#include "support.h"

#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { ANOTHER_USER = 65534 };

static um_status save(const char *path, int value) {
    static int values[10000];
    values[0] = value;
    return um_save(path, values, COUNT_OF(values), sizeof value, NULL, NULL);
}

static int value_in(const char *path) {
    const int *values = um_load(test_arena(NULL), path, NULL, sizeof *values, NULL, NULL);
    REQUIRE(values);
    return values[0];
}

static struct stat about(const char *path) {
    struct stat result;
    REQUIRE(lstat(path, &result) == 0);
    return result;
}

static size_t remove_drafts(void) {
    glob_t found;
    size_t count = glob(".umnest-*.tmp", 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    for (size_t i = 0; i < count; i++)
        REQUIRE(unlink(found.gl_pathv[i]) == 0);
    globfree(&found);
    return count;
}

/* Returns waitpid's status. */
static int in_a_child(bool (*work)(void)) {
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        _exit(work() ? EXIT_SUCCESS : EXIT_FAILURE);
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    return status;
}

/* A limit on the size of files fails a write part of the way, as a full disk does. */
static bool save_past_the_limit(void (*on_reaching_it)(int)) {
    return signal(SIGXFSZ, on_reaching_it) != SIG_ERR &&
           setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096}) == 0 &&
           save("kept", 2) == UM_ERROR_FILE && strstr(um_error(), "left as it was") &&
           save("never", 2) == UM_ERROR_FILE;
}

static bool run_out_of_room(void) {
    return save_past_the_limit(SIG_IGN);
}

static void die(int number) {
    (void)number;
    raise(SIGKILL);
}

static bool get_killed(void) {
    return save_past_the_limit(die);
}

static void a_full_disk_leaves_the_old_file_and_nothing_else(void) {
    REQUIRE(save("kept", 1) == UM_OK && in_a_child(run_out_of_room) == 0);
    REQUIRE(value_in("kept") == 1 && access("never", F_OK) != 0 && remove_drafts() == 0);
}

static void a_killed_process_leaves_the_old_file(void) {
    REQUIRE_OK(save("kept", 1));
    int status = in_a_child(get_killed);
    REQUIRE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL && value_in("kept") == 1);
    REQUIRE(save("kept", 3) == UM_OK && value_in("kept") == 3 && remove_drafts() == 1);
}

static void links_are_followed_and_stay_links(void) {
    REQUIRE(mkdir("near", 0777) == 0 && mkdir("far", 0777) == 0);
    REQUIRE(symlink("near/link", "link") == 0 && symlink("../far/file", "near/link") == 0);
    for (int value = 1; value <= 2; value++) /* the file is absent at first */
        REQUIRE(save("link", value) == UM_OK && value_in("far/file") == value);
    REQUIRE(S_ISLNK(about("link").st_mode) && S_ISLNK(about("near/link").st_mode));
    REQUIRE(symlink("loop", "loop") == 0);
    REQUIRE_FAILS(save("loop", 1), UM_ERROR_FILE, "symbolic links");
}

static void a_new_file_obeys_the_umask_and_an_old_one_keeps_its_mode(void) {
    mode_t before = umask(027);
    REQUIRE(save("mode", 1) == UM_OK && (about("mode").st_mode & 0777) == 0640);
    REQUIRE(chmod("mode", 0664) == 0 && (geteuid() || chown("mode", ANOTHER_USER, 1) == 0));
    const struct stat old = about("mode");
    REQUIRE_OK(save("mode", 2));
    const struct stat now = about("mode");
    REQUIRE(now.st_mode == old.st_mode && now.st_uid == old.st_uid && now.st_gid == old.st_gid);
    umask(before);
}

/* Permissions do not bind the superuser. */
static bool meet_permissions(void) {
    return chdir("open") == 0 && (geteuid() || setuid(ANOTHER_USER) == 0) &&
           save("file", 1) == UM_OK && chmod("file", 0444) == 0 &&
           save("file", 2) == UM_ERROR_FILE && strstr(um_error(), "may not be written") &&
           mkdir("shut", 0555) == 0 && save("shut/file", 2) == UM_ERROR_FILE &&
           strstr(um_error(), "in its folder");
}

static void a_read_only_file_or_folder_is_refused(void) {
    REQUIRE(mkdir("open", 0777) == 0 && chmod("open", 0777) == 0);
    REQUIRE(in_a_child(meet_permissions) == 0 && value_in("open/file") == 1);
}

#define ACCESS_ACL "system.posix_acl_access"

/* As Linux stores it: the owner and one other user may write, and the group may do nothing. */
static const struct {
    uint32_t version;
    struct {
        uint16_t tag, rights;
        uint32_t id;
    } entries[5];
} acl = {2, {{1, 6, ~0U}, {2, 6, 12345}, {4, 0, ~0U}, {16, 6, ~0U}, {32, 0, ~0U}}};

static bool has_attribute(const char *path, const char *name, const void *value, size_t bytes) {
    char found[64];
    return getxattr(path, name, found, sizeof found) == (ssize_t)bytes &&
           !memcmp(found, value, bytes);
}

static void the_acl_and_the_attributes_are_kept(void) {
    REQUIRE(mkdir("shared", 0777) == 0 && save("shared/plain", 1) == UM_OK &&
            save("acl", 1) == UM_OK);
    if (setxattr("acl", ACCESS_ACL, &acl, sizeof acl, 0) ||
        setxattr("acl", "user.run", "7", 1, 0)) {
        test_skip("the file system has no ACLs or attributes");
        return;
    }
    REQUIRE(setxattr("acl", "user.empty", "", 0, 0) == 0 && symlink("acl", "to-acl") == 0);
    const mode_t mode = about("acl").st_mode;
    REQUIRE(save("to-acl", 2) == UM_OK && value_in("acl") == 2 && about("acl").st_mode == mode);
    REQUIRE(has_attribute("acl", ACCESS_ACL, &acl, sizeof acl));
    REQUIRE(has_attribute("acl", "user.run", "7", 1) && has_attribute("acl", "user.empty", "", 0));

    /* The folder's ACL is for new files alone. */
    REQUIRE(chmod("shared/plain", 0640) == 0);
    REQUIRE(setxattr("shared", "system.posix_acl_default", &acl, sizeof acl, 0) == 0);
    REQUIRE(save("shared/plain", 2) == UM_OK && getxattr("shared/plain", ACCESS_ACL, NULL, 0) < 0);
    REQUIRE((about("shared/plain").st_mode & 0777) == 0640);
    REQUIRE(save("shared/new", 2) == UM_OK &&
            has_attribute("shared/new", ACCESS_ACL, &acl, sizeof acl));
}

static void a_file_with_other_hard_links_is_refused(void) {
    REQUIRE(save("one", 1) == UM_OK && link("one", "two") == 0);
    REQUIRE_FAILS(save("one", 2), UM_ERROR_FILE, "hard links");
    REQUIRE(value_in("one") == 1 && about("one").st_ino == about("two").st_ino);
    REQUIRE(unlink("two") == 0 && save("one", 2) == UM_OK && value_in("one") == 2);
}

static bool save_over_another_users(void) {
    return chdir("common") == 0 && setuid(ANOTHER_USER) == 0 && save("file", 2) == UM_ERROR_FILE &&
           strstr(um_error(), "its owner") && remove_drafts() == 0;
}

static void a_file_does_not_change_hands(void) {
    if (geteuid()) {
        test_skip("only the superuser can act as two users");
        return;
    }
    REQUIRE(mkdir("common", 0777) == 0 && chmod("common", 0777) == 0);
    REQUIRE(save("common/file", 1) == UM_OK && chmod("common/file", 0666) == 0);
    REQUIRE(in_a_child(save_over_another_users) == 0);
    REQUIRE(value_in("common/file") == 1 && about("common/file").st_uid == 0);
}

static void only_regular_files_are_read_and_replaced(void) {
    um_arena *arena = test_arena(NULL);
    const char *const others[] = {"pipe", "folder", "folder/"};
    REQUIRE(mkfifo("pipe", 0666) == 0 && mkdir("folder", 0777) == 0);
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        REQUIRE_FAILS(save(others[i], 1), UM_ERROR_FILE, "is not a regular file");
        REQUIRE_NULL(um_load(arena, others[i], NULL, 1, NULL, NULL), UM_ERROR_FILE,
                     "is not a regular file");
    }
    REQUIRE_FAILS(save("absent/file", 1), UM_ERROR_FILE, "No such file");
    REQUIRE_NULL(um_load(arena, "absent", NULL, 1, NULL, NULL), UM_ERROR_FILE, "No such file");
}

static void any_name_that_the_system_takes_will_do(void) {
    char name[PATH_MAX + 2] = {0};
    memset(name, 'n', NAME_MAX);
    REQUIRE(save(name, 1) == UM_OK && value_in(name) == 1);
    REQUIRE(save("100%s é\n", 2) == UM_OK && value_in("100%s é\n") == 2);
    memset(name, 'n', sizeof name - 1);
    REQUIRE_FAILS(save(name, 1), UM_ERROR_FILE, "too long");
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(a_full_disk_leaves_the_old_file_and_nothing_else),
                                 TEST(a_killed_process_leaves_the_old_file),
                                 TEST(links_are_followed_and_stay_links),
                                 TEST(a_new_file_obeys_the_umask_and_an_old_one_keeps_its_mode),
                                 TEST(a_read_only_file_or_folder_is_refused),
                                 TEST(the_acl_and_the_attributes_are_kept),
                                 TEST(a_file_with_other_hard_links_is_refused),
                                 TEST(a_file_does_not_change_hands),
                                 TEST(only_regular_files_are_read_and_replaced),
                                 TEST(any_name_that_the_system_takes_will_do)};
    return test_in_new_folder(argc, argv, tests, COUNT_OF(tests));
}
