/* Tells what any address is, without reading through it. */
#ifndef UMNEST_SRC_LOCATE_H
#define UMNEST_SRC_LOCATE_H

#include "arena/arena.h"

typedef enum umi_where {
    UMI_IN_ARENA,
    UMI_IN_SHARED, /* managed or pinned memory from elsewhere */
    UMI_IN_DEVICE,
    /* No kernel can use these. */
    UMI_IN_FREED,
    UMI_IN_PADDING,
    UMI_IN_HOST,
    UMI_IN_NOTHING
} umi_where;

typedef struct umi_location {
    umi_where where;
    um_arena *arena;
    int device;       /* whose memory it is; -1 for a host arena and for ordinary memory */
    bool device_only; /* other GPUs cannot reach it */
    bool input_only;
    bool awaits_zeroing; /* in an output-only arena that is on the host */
    size_t room;         /* bytes from the address to its allocation's end; SIZE_MAX if unknown */
    umi_role role;
    void *link;
} umi_location;

UMI_SHARED um_status umi_locate(const void *pointer, umi_location *location);

/* Completes "... is " for memory that no kernel can use, with the cure; NULL for the rest. */
UMI_SHARED const char *umi_location_fault(const umi_location *location);

/* Fails, naming the argument, unless the host may use these bytes now. */
um_status umi_require_readable(const void *pointer, size_t bytes, const char *name);

#endif
