/* Page placement, checked with the kernel. */
#include "support.h"

#include "topology/topology.h"

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BYTES = 1 << 20 };

/* Of the page at `address`, or of this thread for NULL; -1 if the kernel does not say. */
static int policy_of(void *address) {
    int mode = -1;
    syscall(SYS_get_mempolicy, &mode, NULL, 0UL, address, address ? MPOL_F_ADDR : 0UL);
    return mode;
}

static um_status note_policy(void *mode) {
    *(int *)mode = policy_of(NULL);
    return UM_OK;
}

static bool runs_on_node_0(int *mode) {
    bool refused = false;
    CU_ASSERT_EQUAL(umi_run_on_node(0, note_policy, mode, &refused), UM_OK);
    return !refused;
}

static bool has_policies(void) {
    return policy_of(NULL) == MPOL_DEFAULT && umi_numa_node_usable(0);
}

static void pages_prefer_the_node(void) {
    void *pages = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CU_ASSERT_FALSE(umi_bind_pages(pages, BYTES, -1) || umi_bind_pages(pages, BYTES, 4096));
    CU_ASSERT_EQUAL(policy_of(pages), MPOL_DEFAULT);
    CU_ASSERT(umi_bind_pages(pages, BYTES, 0));
    CU_ASSERT(policy_of(pages) != MPOL_DEFAULT && policy_of(pages) != MPOL_BIND);
    munmap(pages, BYTES);
}

static void the_thread_gets_its_policy_back(void) {
    const int modes[] = {MPOL_BIND, MPOL_INTERLEAVE, MPOL_DEFAULT};
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        unsigned long nodes = modes[i] != MPOL_DEFAULT;
        CU_ASSERT_EQUAL(syscall(SYS_set_mempolicy, modes[i], &nodes, 2UL), 0);
        int during = modes[i];
        CU_ASSERT(runs_on_node_0(&during));
        CU_ASSERT_NOT_EQUAL(during, modes[i]);
        CU_ASSERT_EQUAL(policy_of(NULL), modes[i]);
    }
}

static void no_binding_is_claimed(void) {
    static char page[64];
    int during = -2;
    CU_ASSERT_FALSE(umi_bind_pages(page, sizeof page, 0));
    CU_ASSERT_FALSE(runs_on_node_0(&during));
    CU_ASSERT_EQUAL(during, policy_of(NULL));
}

int main(int argc, char **argv) {
    static const machine_suite suites[] = {
        {"real",
         NULL,
         has_policies,
         {TEST(pages_prefer_the_node), TEST(the_thread_gets_its_policy_back)}},
        {"foreign", MACHINES "two_nodes.xml", NULL, {TEST(no_binding_is_claimed)}},
    };
    return run_machine_suite(suites, sizeof suites / sizeof *suites, argc > 1 ? argv[1] : NULL);
}
