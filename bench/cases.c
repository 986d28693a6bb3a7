/* The cases by name. GPU cases come in families, whose names differ only in their last part. That
 * part is a word, or a size that the user may choose freely. */
#include "cases.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#if UMNEST_CUDA
#define ON_GPU(function) function
#else
#define ON_GPU(function) NULL
#endif

static const bench_case *const host_lists[] = {bench_alloc_cases, bench_clone_cases,
                                               bench_load_cases};

typedef struct family {
    const char *stem;
    bench_gpu_case *run;
    const char *listed; /* the endings that a whole run has */
    size_t largest;     /* size; 0 if the family takes none */
} family;

enum { M = 1 << 20 };

#define SUM_LENGTHS "1 3 8 22 33 100 256 1000 5000 100k 4m powerlaw"
#define SORT_LENGTHS "3 22 33 100 256 1000 5000 100k 4m powerlaw"
#define BATCH_SIDES "3 4 5 8 12 16 24 33 48 64 mixed"

static const family families[] = {
    {"move/", ON_GPU(bench_move), "1g input output", 0},
    {"changes/", ON_GPU(bench_changes), "1 100 10k kernel all", 16 * M},
    {"trip/", ON_GPU(bench_trip), "1 22 256", 4096},
    {"trip/parallel/", ON_GPU(bench_trip), "1 22 256", 4096},
    {"standing/", ON_GPU(bench_standing), "22 256", 4096},
    {"standing/parallel/", ON_GPU(bench_standing), "22 256", 4096},
    {"step/", ON_GPU(bench_step_read), "read", 0},
    {"step/", ON_GPU(bench_step_part), "part", 0},
    {"search/", ON_GPU(bench_search), "tree", 0},
    {"sum/", ON_GPU(bench_sum_pointers), "1 3 8 22 33 100 256 4096 4m powerlaw", 256 * M},
    {"sum/", ON_GPU(bench_sum_grown), "grown", 0},
    {"sum/", ON_GPU(bench_sum_scattered), "scattered", 0},
    {"sum/f32/", ON_GPU(bench_sum), SUM_LENGTHS " mixed sparse 64m", 64 * M},
    {"sum/f64/", ON_GPU(bench_sum), SUM_LENGTHS, 32 * M},
    {"call/", ON_GPU(bench_sum_calls), "sum", 0},
    {"call/", ON_GPU(bench_sort_calls), "sort", 0},
    {"copy/", ON_GPU(bench_copy), "1 22 4096 powerlaw", 64 * M},
    {"scatter/", ON_GPU(bench_scatter), "16 1024 16k", 4 * M},
    {"scan/", ON_GPU(bench_scan), "3 22 65 4096 powerlaw", 64 * M},
    {"spmv/", ON_GPU(bench_spmv), "3 22 1000 powerlaw", 32 * M},
    {"each/", ON_GPU(bench_each), "3 22 powerlaw", 64 * M},
    {"sort/", ON_GPU(bench_sort_pointers), "22 256 4096 4m powerlaw one-row", 256 * M},
    {"sort/f32/", ON_GPU(bench_sort), SORT_LENGTHS " mixed sparse 40m", 64 * M},
    {"sort/f64/", ON_GPU(bench_sort), SORT_LENGTHS, 32 * M},
    {"sort/pairs/", ON_GPU(bench_sort), SORT_LENGTHS " 20m", 64 * M},
    {"sort/sorted/", ON_GPU(bench_sort), "40k", 64 * M},
    {"runs/", ON_GPU(bench_count_runs), "3 22 129 4096 4m powerlaw one-row", 64 * M},
    {"batch/", ON_GPU(bench_batch), "4 8 16 32 64 mixed", 512},
    {"batch/f32/", ON_GPU(bench_batch), "2 " BATCH_SIDES, 512},
    {"batch/f64/", ON_GPU(bench_batch), BATCH_SIDES, 512},
    {"matmul/", ON_GPU(bench_matmul), "4096", 16384},
    {"transpose/f32/", ON_GPU(bench_transpose), "square odd skinny", 32768},
    {"transpose/f32/skinny-", ON_GPU(bench_transpose), "", 32 * M},
    {"transpose/f64/", ON_GPU(bench_transpose), "square odd skinny", 32768},
    {"transpose/f64/skinny-", ON_GPU(bench_transpose), "", 32 * M},
    {"add/", ON_GPU(bench_add), "square narrow", 32768},
    {"add/narrow-", ON_GPU(bench_add), "", 32 * M},
    {"heap/", ON_GPU(bench_heap), "64", 1024},
    {"map/", ON_GPU(bench_map_count), "count count-8m", 0},
    {"map/insert/", ON_GPU(bench_map), "1k 4m 32m distinct", 64 * M},
    {"map/add/", ON_GPU(bench_map), "1k 4m 32m", 64 * M},
    {"map/find/", ON_GPU(bench_map), "1k 4m 32m missing", 64 * M},
    {0},
};

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* 0 if the text is no size, and SIZE_MAX if it is too large for any case. */
static size_t size_in(const char *text) {
    char *end = NULL;
    size_t number = isdigit((unsigned char)*text) ? strtoul(text, &end, 10) : 0;
    if (!number)
        return 0;
    size_t unit = tolower(*end) == 'k' ? 1000 : tolower(*end) == 'm' ? M : 1;
    if (end[unit > 1])
        return 0;
    return number > UINT32_MAX ? SIZE_MAX : number * unit;
}

static bool add(bench_choices *choices, const bench_choice *choice) {
    for (size_t i = 0; i < choices->count; i++)
        if (strcmp(choices->items[i].name, choice->name) == 0)
            return true;
    if (choices->count == BENCH_MOST_CHOICES) {
        fprintf(stderr, "umnest-bench: one run takes at most %d cases\n", BENCH_MOST_CHOICES);
        exit(2);
    }
    choices->items[choices->count++] = *choice;
    return true;
}

static bench_choice member(const family *f, const char *ending, size_t length) {
    bench_choice choice = {.run = f->run, .on_gpu = true};
    snprintf(choice.name, sizeof choice.name, "%s%.*s", f->stem, (int)length, ending);
    choice.parameter = size_in(choice.name + strlen(f->stem));
    return choice;
}

static bool choose_listed(bench_choices *choices, const char *prefix) {
    bool any = false;
    for (size_t i = 0; i < sizeof host_lists / sizeof *host_lists; i++)
        for (const bench_case *c = host_lists[i]; c->name; c++) {
            bench_choice choice = {.run = c->run, .parameter = c->parameter};
            snprintf(choice.name, sizeof choice.name, "%s", c->name);
            if (starts_with(choice.name, prefix))
                any = add(choices, &choice);
        }
    for (const family *f = families; f->stem; f++)
        for (const char *ending = f->listed; *ending; ending += strspn(ending, " ")) {
            size_t length = strcspn(ending, " ");
            bench_choice choice = member(f, ending, length);
            if (starts_with(choice.name, prefix))
                any = add(choices, &choice);
            ending += length;
        }
    return any;
}

bool bench_choose(bench_choices *choices, const char *text) {
    const family *closest = NULL;
    for (const family *f = families; f->stem; f++)
        if (f->largest && starts_with(text, f->stem))
            closest = f; /* a longer stem comes after the one that it extends */
    const char *ending = closest ? text + strlen(closest->stem) : "";
    size_t size = size_in(ending);
    if (closest && size && size <= closest->largest) {
        ending += strspn(ending, "0");
        bench_choice choice = member(closest, ending, strlen(ending));
        return add(choices, &choice);
    }
    if (choose_listed(choices, text))
        return true;
    fprintf(stderr, "umnest-bench: no case or option is called \"%s\"; ", text);
    if (closest)
        fprintf(stderr, "after %s comes a size from 1 to %zu, and ", closest->stem,
                closest->largest);
    fputs("--help lists the cases\n", stderr);
    return false;
}

void bench_print_cases(FILE *out) {
    for (size_t i = 0; i < sizeof host_lists / sizeof *host_lists; i++)
        for (const bench_case *c = host_lists[i]; c->name; c++)
            fprintf(out, "  %s\n", c->name);
    for (const family *f = families; f->stem; f++)
        if (!*f->listed)
            fprintf(out, "  %sN\n", f->stem);
        else if (f->largest || strchr(f->listed, ' '))
            fprintf(out, "  %s{%s%s}\n", f->stem, f->listed, f->largest ? " N" : "");
        else
            fprintf(out, "  %s%s\n", f->stem, f->listed);
}
