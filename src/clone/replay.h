/* A replay runs the shapes again, over the originals or over their clone, and compares what they
 * name with the clone's origin table. It writes nothing. replay.c does that for update.c. */
#ifndef UMNEST_SRC_CLONE_REPLAY_H
#define UMNEST_SRC_CLONE_REPLAY_H

#include "record.h"

/* Offsets in the clone. One that reaches a piece's end takes in the gap after it too, so a
 * structure that is as it was cloned has a single extent. */
typedef struct umi_extent {
    size_t offset, bytes;
} umi_extent;

typedef UMI_ARRAY_OF(umi_extent) umi_extents;

/* A value for a field of the origin table, on one side. */
typedef struct umi_change {
    void *field;
    uintptr_t value;
    size_t row;
} umi_change;

typedef UMI_ARRAY_OF(umi_change) umi_changes;

/* A range of a clone's bytes, on its way from or to the originals. */
typedef struct umi_update {
    const umi_clone *clone;
    bool pull;
    bool is_tentative; /* a failure is not final, and needs no path */
    size_t begin, end; /* offsets that cut no field */
    size_t first_field, end_field;
    char *host_bytes; /* the byte at `begin` as the host sees it: the clone itself, or a copy */
    umi_use use;
    umi_quick_replay quick;
    umi_mappings mappings;
    umi_extents alive;        /* what the originals lead to, rising and apart */
    umi_extents in_clone;     /* the same for the clone, in a whole pull */
    UMI_ARRAY_OF(bool) named; /* for each of the fields, by the latest replay */
    umi_indices overruled;    /* dropped fields that another macro named too */
    umi_changes changes;      /* the destination's fields that differ from the source's */
    umi_changes stand_ins;    /* the host's values for the clone's dropped and borrowed pointers */
} umi_update;

void umi_update_free(umi_update *update);

/* Tests a whole pull or push, and finds its changes and what the originals lead to. */
um_status umi_replay_whole(umi_update *update);

/* Whether any shape or string depends on a part's bytes. */
bool umi_part_is_described(const umi_update *part);
/* Finds the changes of a part, whose first byte has this original. */
um_status umi_translate_part(umi_update *part, uintptr_t original);
/* Then tests what depends on it, as the originals have that, and finds what it leads to. */
um_status umi_replay_part(umi_update *part);
/* For a pull. The first tests that the changes lead to what is known to be alive. The second does
 * so for the counts, once the part is among the originals. The third finds all that is alive. */
um_status umi_judge_pulled_pointers(umi_update *part);
um_status umi_replay_pulled_part(umi_update *part);
um_status umi_replay_originals(umi_update *part);

/* Uses the arena that an original lay in, if any, and fails if that memory is gone. */
um_status umi_use_original(umi_update *update, uintptr_t original, size_t *room);

/* Fails with "<path of a field of the origin table> <problem>". */
um_status umi_fail_at_row(umi_update *update, size_t row, const char *problem)
    __attribute__((cold));

#endif
