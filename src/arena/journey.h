/* Where an arena's data is, and who may use it there. journey.c has the transitions. */
#ifndef UMNEST_SRC_JOURNEY_H
#define UMNEST_SRC_JOURNEY_H

#include "arena/holds.h"
#include "base/gpu.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

typedef enum umi_stage {
    UMI_HOME,      /* on the host */
    UMI_LEAVING,   /* the host's copy is the true one, but the slabs may be out of its reach */
    UMI_SENT,      /* on the device, for work that follows the `arrival` event */
    UMI_ARRIVED,   /* on the device, and that event has happened */
    UMI_RETURNING, /* on the device, and the copies to the host are started */
    UMI_UNSETTLED, /* the device's copy is the true one, but the slabs may be out of its reach */
    UMI_SHOWN,     /* the same, and the host may read all of it */
    UMI_STAGES
} umi_stage;

/* Each stage has at most one door open. A call that is inside keeps the arena in such a stage. */
typedef enum umi_door_name {
    UMI_HOST_DOOR,
    UMI_DEVICE_DOOR,
    UMI_VIEW_DOOR,
    UMI_DOORS
} umi_door_name;

typedef struct umi_door {
    atomic_size_t inside; /* how many threads are; the top bit says that the door is closed */
    sem_t emptied;        /* posted when the last of them leaves through a closed door */
} umi_door;

typedef struct umi_journey {
    _Atomic umi_stage stage;
    umi_door doors[UMI_DOORS];
    /* These change only while the device's door is closed. */
    um_stream stream; /* the first since the data was last on the host */
    pthread_t thread;
    umi_event arrival;
    atomic_bool several_streams; /* work on others may use the arena too */
} umi_journey;

/* holds.c */
void umi_doors_init(umi_journey *journey);
void umi_doors_destroy(umi_journey *journey);
/* False if the door is closed, and the thread not inside already. umi_arena_release leaves. */
bool umi_door_try(um_arena *arena, umi_door_name name, umi_hold *hold);
/* Closing waits for those inside. Both need `moving`. */
void umi_door_close(um_arena *arena, umi_door_name name);
void umi_door_open(um_arena *arena, umi_door_name name);
/* Takes `moving`, or fails where that could wait for this very thread. A caller that will close
 * the host's or the view's door says so. */
um_status umi_lock_moving(um_arena *arena, bool closes_doors);

/* journey.c */
/* Waits for the calls that the present stage has let in, and returns the stage that they left.
 * Needs `moving`. */
umi_stage umi_journey_enter(um_arena *arena, umi_stage next);
/* The same wait, for a caller that will change the arena's side or reset it, and so fails if an
 * allocation is lent. After a success the door stays closed, until the next stage or a
 * reopening. */
um_status umi_journey_clear_the_way(um_arena *arena);
void umi_journey_reopen(um_arena *arena);
/* These need the device's door, or `moving`. */
bool umi_journey_is_first_stream(const umi_journey *journey, um_stream stream);
void umi_journey_note_stream(umi_journey *journey, um_stream stream);
/* Puts the stream's later work after the data's arrival. Once that is past, it calls no CUDA. */
um_status umi_journey_follow(um_arena *arena, um_stream stream);
/* Waits for the arrival. The arena's device is current. */
um_status umi_journey_await(um_arena *arena);
/* The device's data is about to change, so a return that was started must copy again. */
void umi_journey_note_write(umi_journey *journey);

#endif
