/** @file
 * Includes the C headers, apart from those that need another project's.
 *
 * Kernels that use containers add `<umnest/device.cuh>`, and the row templates are in
 * `<umnest/rows.cuh>`. */
#ifndef UMNEST_UMNEST_H
#define UMNEST_UMNEST_H

#include <umnest/arena.h>
#include <umnest/arrays.h>
#include <umnest/base.h>
#include <umnest/clone.h>
#include <umnest/heap.h>
#include <umnest/hints.h>
#include <umnest/image.h>
#include <umnest/kernels.h>
#include <umnest/lists.h>
#include <umnest/malloc.h>
#include <umnest/map.h>
#include <umnest/rows.h>
#include <umnest/topology.h>
#include <umnest/vector.h>

#endif
