#pragma once

typedef struct {
    int count;
#ifndef NDEBUG
    char only_in_debug_builds[64];
#endif
    SERIES_VALUE *items;
} Values;
