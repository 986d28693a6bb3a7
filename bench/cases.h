/* The cases by name. */
#ifndef UMNEST_BENCH_CASES_H
#define UMNEST_BENCH_CASES_H

#include "bench.h"

#include <stdio.h>

typedef struct bench_choice {
    char name[48];
    void (*run)(const bench_case *self);
    size_t parameter;
    bool on_gpu;
} bench_choice;

enum { BENCH_MOST_CHOICES = 2048 };
typedef struct bench_choices {
    bench_choice items[BENCH_MOST_CHOICES];
    size_t count;
} bench_choices;

/* Adds the one case that a name with a size means, or else the listed cases that start with the
 * text. If there is none, it prints why and returns false. */
bool bench_choose(bench_choices *choices, const char *text);

void bench_print_cases(FILE *out);

#endif
