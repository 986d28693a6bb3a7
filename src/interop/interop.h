/* What the exchanges through DLPack and through Arrow share. */
#ifndef UMNEST_SRC_INTEROP_H
#define UMNEST_SRC_INTEROP_H

#include "rows/rows.h"

#include <arrow/abi.h>
#include <dlpack/dlpack.h>
#include <stdlib.h>
#include <umnest/interop.h>

/* types.c: what each interface calls an element, and a device */

enum { UMI_NOT_IN_DLPACK = -1 };

typedef struct umi_element {
    const char *name;
    size_t size;
    um_type type;
    int dlpack_code;
    const char *arrow_format; /* NULL if Arrow has none */
    const char *large_format; /* only for strings: the same with 64-bit offsets */
} umi_element;

/* These two give NULL for a type that is not exchanged. */
const umi_element *umi_element_from_dlpack(int code, unsigned bits);
const umi_element *umi_element_from_arrow(const char *format);

/* The elements of an export: those named, if they suit the view, or for NULL the view's own. */
um_status umi_element_of_rows(const um_rows *rows, const char *name, const umi_element **element);

/* Fails unless `name` is NULL or is that of the elements found. */
um_status umi_element_expect(const umi_element *found, const char *name);

/* Gives -1 for the CPU. Fails for a device that is neither that nor CUDA's. */
um_status umi_device_of(int type, int64_t id, int *device);

/* survey.c: the one range of one allocation that an export's rows must make */

typedef struct umi_survey {
    um_rows rows; /* the view, which gets a table and lengths that the host can read */
    const umi_element *element;
    const char *values; /* the first; NULL if the rows hold none */
    size_t elements;    /* from there to the end of the last row */
    size_t gap;         /* between even rows, in elements */
    um_arena *arena;    /* NULL only if the rows hold nothing */
    int device;         /* the GPU that has the values, or -1 if the host has */
    umi_reader reader;  /* until it ends, the arena stays on its side */
} umi_survey;

/* The caller sets the rows and the reader's stream in a zeroed survey, and ends the reader. Even
 * rows may have equal gaps between them if `allows_gaps`. */
um_status umi_survey_rows(umi_survey *survey, const char *type, bool allows_gaps);

/* Pins the values, if there are any, and then sets *pinned to them, for umi_export_end. */
um_status umi_pin_values(const umi_survey *survey, const void **pinned);

#endif
