#pragma once

#include "series_values.h"

typedef struct {
    const char *name;
    Values values;
} Series;
