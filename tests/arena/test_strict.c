/* Strict mode. CUDA does not survive a fork, so each scene is played by a new run of this program.
 */
#include "arenas.h"

#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static sigjmp_buf recovery;

static void recover(int number) {
    siglongjmp(recovery, number);
}

static bool handler_is(void (*handler)(int)) {
    struct sigaction present;
    return sigaction(SIGSEGV, NULL, &present) == 0 && present.sa_handler == handler;
}

static bool own_fault_is_handled(void) {
    volatile char *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (sigsetjmp(recovery, 1))
        return true;
    *page = 1;
    return false;
}

static bool keeps_the_rule(um_arena *arena, char *block) {
    char seen = 0;
    return um_write(arena, block + 5000, &(char){7}, 1, NULL) == UM_OK &&
           um_read(arena, &seen, block + 5000, 1, NULL) == UM_OK && seen == 7 &&
           um_arena_trim(arena) == UM_OK && um_to_host(arena, NULL) == UM_OK && block[5000] == 7 &&
           um_to_device(arena, NULL) == UM_OK && um_arena_reset(arena) == UM_OK &&
           um_calloc(arena, 9000, 1) && um_to_device(arena, NULL) == UM_OK;
}

static int play(const char *scene) {
    bool crashes = strcmp(scene, "crash") == 0;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = crashes ? SIG_DFL : recover}, NULL);
    um_arena *arena = um_arena_create(&(um_arena_options){.name = "grid"});
    char *block = um_calloc(arena, 9000, 1), seen = 0;
    if (!block || um_to_device(arena, NULL) != UM_OK ||
        um_read(arena, &seen, block, 1, NULL) != UM_OK)
        return EXIT_FAILURE;
    bool passed = false;
    if (strcmp(scene, "touch") == 0)
        ((volatile char *)block)[40] = 1;
    else if (strcmp(scene, "handler") == 0)
        passed = handler_is(recover);
    else
        passed = own_fault_is_handled() && keeps_the_rule(arena, block) && own_fault_is_handled();
    um_arena_destroy(arena);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

static char said[1024];

/* Returns the wait status, and leaves the scene's standard error in `said`. */
static int run(char *scene, const char *strict) {
    FILE *errors = tmpfile();
    posix_spawn_file_actions_t actions;
    pid_t child = 0;
    int status = -1;
    REQUIRE(errors && posix_spawn_file_actions_init(&actions) == 0);
    posix_spawn_file_actions_adddup2(&actions, fileno(errors), STDERR_FILENO);
    setenv("UMNEST_STRICT", strict, 1);
    setenv("UMNEST_MEMORY", um_memory_name(test_kind()), 1);
    if (posix_spawn(&child, "/proc/self/exe", &actions, NULL,
                    (char *[]){"strict", "--play", scene, NULL}, environ) == 0)
        waitpid(child, &status, 0);
    unsetenv("UMNEST_STRICT");
    posix_spawn_file_actions_destroy(&actions);
    rewind(errors);
    said[fread(said, 1, sizeof said - 1, errors)] = '\0';
    fclose(errors);
    return status;
}

static void a_touch_stops_the_program_where_the_kind_allows(void) {
    int status = run("touch", "1");
    if (test_kind() != UM_MEMORY_HOST && test_kind() != UM_MEMORY_MIRRORED) {
        REQUIRE(WIFEXITED(status) && !strstr(said, "umnest"));
        return;
    }
    REQUIRE(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    REQUIRE(strstr(said, "\"grid\"") && strstr(said, "byte 40 of a plain allocation (9000 bytes"));
    REQUIRE(strstr(said, "um_to_host"));
}

static void other_faults_reach_the_program(void) {
    REQUIRE(run("behave", "1") == 0 && !strstr(said, "umnest"));
    int status = run("crash", "1");
    REQUIRE(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV && !strstr(said, "umnest"));
}

static void without_the_variable_no_handler_is_installed(void) {
    REQUIRE(run("handler", "") == 0 && run("handler", "0") == 0 && run("handler", " 1\r\n") != 0);
    setenv("UMNEST_STRICT", "yes", 1);
    um_arena *arena = um_arena_create(NULL);
    unsetenv("UMNEST_STRICT");
    REQUIRE_NULL(arena, UM_ERROR_ARGUMENT, "UMNEST_STRICT is \"yes\"");
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "--play") == 0)
        return play(argv[2]);
    const CU_TestInfo tests[] = {TEST(a_touch_stops_the_program_where_the_kind_allows),
                                 TEST(other_faults_reach_the_program),
                                 TEST(without_the_variable_no_handler_is_installed)};
    return checked_exit(test_every_kind(argc, argv, tests, COUNT_OF(tests)));
}
