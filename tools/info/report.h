/* The two forms of umnest-info's report, on standard output. `ranks` may be 0. */
#ifndef UMNEST_INFO_REPORT_H
#define UMNEST_INFO_REPORT_H

#include <umnest/topology.h>

void print_tree(const um_topology *topology, size_t ranks);
void print_json(const um_topology *topology, size_t ranks);

#endif
