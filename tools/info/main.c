/* umnest-info: the GPUs and NUMA nodes, and where an arena would go. */
#include "report.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_RANKS = 1 << 20, EXIT_USAGE = 2 };

static const char help[] =
    "Usage: umnest-info [--json] [--ranks N]\n"
    "Shows the GPUs and NUMA nodes, the GPU that a default arena takes and why,\n"
    "and the memory kinds that it can have.\n"
    "\n"
    "  --json     print one JSON object instead of a tree\n"
    "  --ranks N  add the GPU and nodes of each of N ranks on this machine\n"
    "  --help     print this text\n"
    "  --version  print the library's version\n"
    "\n"
    "HWLOC_XMLFILE=FILE describes the machine that `lstopo FILE.xml` saved.\n"
    "UMNEST_DEVICE=N chooses CUDA device N.\n"
    "\n"
    "The JSON has these keys, with null for a value that does not apply:\n"
    "  gpus     pci, numa, cpus, located, name, device, why_unusable; if it is usable, also\n"
    "           free_bytes, total_bytes, managed, concurrent, pageable\n"
    "  nodes    id, bytes, kind, cpus\n"
    "  choice   device, numa_node and why, for a default arena\n"
    "  memory   kind, why_unavailable\n"
    "  ranks    rank, gpu, numa\n"
    "  foreign  whether this describes another machine\n"
    "\n"
    "A GPU's locality is unknown if the system does not place it, and empty if the cpuset\n"
    "excludes its CPUs and nodes. Host pages are placed only if it is near a node with\n"
    "memory.\n"
    "The exit status is 1 for a failed probe, and 2 for a wrong command line.\n";

static bool read_ranks(const char *text, size_t *ranks) {
    char *end = NULL;
    long count = strtol(text, &end, 10);
    if (*end || count < 1 || count > MOST_RANKS) {
        fprintf(stderr, "umnest-info: --ranks takes a whole number from 1 to %d, not \"%s\"\n",
                MOST_RANKS, text);
        return false;
    }
    *ranks = (size_t)count;
    return true;
}

static int finish_output(void) {
    if (fflush(stdout) == 0 && !ferror(stdout))
        return EXIT_SUCCESS;
    perror("umnest-info: cannot write the output");
    return EXIT_FAILURE;
}

static int report(bool json, size_t ranks) {
    um_topology *topology = um_topology_probe();
    if (!topology) {
        fprintf(stderr, "umnest-info: %s\n", um_error());
        return EXIT_FAILURE;
    }
    (json ? print_json : print_tree)(topology, ranks);
    um_topology_free(topology);
    return finish_output();
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"json", no_argument, NULL, 'j'},
                                            {"ranks", required_argument, NULL, 'r'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, 'v'},
                                            {NULL, 0, NULL, 0}};
    bool json = false;
    size_t ranks = 0;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'j':
            json = true;
            break;
        case 'r':
            if (!read_ranks(optarg, &ranks))
                return EXIT_USAGE;
            break;
        case 'h':
            fputs(help, stdout);
            return finish_output();
        case 'v':
            printf("umnest-info %s\n", um_version());
            return finish_output();
        default:
            fputs("umnest-info --help lists the options\n", stderr);
            return EXIT_USAGE;
        }
    }
    if (optind < argc) {
        fprintf(stderr, "umnest-info: unexpected \"%s\"; name a topology with HWLOC_XMLFILE=FILE\n",
                argv[optind]);
        return EXIT_USAGE;
    }
    return report(json, ranks);
}
