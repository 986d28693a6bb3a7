#include "report.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>

/* Bin 0 holds the empty rows, and bin b the lengths from 2^(b-1) to 2^b - 1. */
enum { BINS = 65 };

/* A NaN's sign means nothing, and processors disagree on it. */
static double plain(double value) {
    return isnan(value) ? fabs(value) : value;
}

void report_csv(const row_figures *figures) {
    puts("row,count,sum,min,max");
    for (size_t i = 0; i < figures->rows && !ferror(stdout); i++) {
        if (figures->count[i] == 0)
            printf("%zu,0,0,,\n", i + 1);
        else
            printf("%zu,%zu,%.17g,%.17g,%.17g\n", i + 1, figures->count[i], plain(figures->sum[i]),
                   plain(figures->min[i]), plain(figures->max[i]));
    }
}

static void print_lengths(const row_figures *figures) {
    size_t entries = 0, shortest = SIZE_MAX, longest_row = 0;
    for (size_t i = 0; i < figures->rows; i++) {
        entries += figures->count[i];
        if (figures->count[i] < shortest)
            shortest = figures->count[i];
        if (figures->count[i] > figures->count[longest_row])
            longest_row = i;
    }
    printf("Entries      %zu\n", entries);
    printf("Row lengths  %zu to %zu (row %zu), mean %.2f\n", shortest, figures->count[longest_row],
           longest_row + 1, (double)entries / (double)figures->rows);
}

static void print_ranges(const row_figures *figures) {
    double min = INFINITY, max = -INFINITY, min_sum = INFINITY, max_sum = -INFINITY;
    size_t nan_rows = 0;
    for (size_t i = 0; i < figures->rows; i++) {
        if (isnan(figures->sum[i])) {
            nan_rows++;
            continue;
        }
        min = fmin(min, figures->min[i]);
        max = fmax(max, figures->max[i]);
        min_sum = fmin(min_sum, figures->sum[i]);
        max_sum = fmax(max_sum, figures->sum[i]);
    }
    if (min <= max)
        printf("Values       %g to %g\nRow sums     %g to %g\n", min, max, min_sum, max_sum);
    if (nan_rows)
        printf("NaN sums     %zu (these rows are left out of the ranges)\n", nan_rows);
}

static void print_bin(int bin, size_t rows, size_t fullest) {
    static const char bar[] = "########################################";
    char label[48];
    size_t shortest = (size_t)ldexp(1, bin - 1);
    if (bin < 2)
        snprintf(label, sizeof label, "%d", bin);
    else
        snprintf(label, sizeof label, "%zu-%zu", shortest, 2 * shortest - 1);
    int width = (int)ceil((double)rows / (double)fullest * (double)(sizeof bar - 1));
    printf("%15s %10zu%s%.*s\n", label, rows, rows ? "  " : "", width, bar);
}

static void print_histogram(const row_figures *figures) {
    size_t bins[BINS] = {0}, fullest = 1;
    int first = BINS, last = 0;
    for (size_t i = 0; i < figures->rows; i++) {
        int bin = figures->count[i] ? 64 - __builtin_clzll(figures->count[i]) : 0;
        if (++bins[bin] > fullest)
            fullest = bins[bin];
        first = bin < first ? bin : first;
        last = bin > last ? bin : last;
    }
    printf("\n%15s %10s\n", "Row length", "Rows");
    for (int bin = first; bin <= last; bin++)
        print_bin(bin, bins[bin], fullest);
    putchar('\n');
}

void report_summary(const row_figures *figures) {
    printf("Matrix       %zu x %zu\n", figures->rows, figures->columns);
    if (figures->rows == 0)
        return;
    print_lengths(figures);
    print_ranges(figures);
    print_histogram(figures);
}
