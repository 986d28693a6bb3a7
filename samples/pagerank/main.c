/* Reads a graph, has rank.cu rank its pages, and checks the ranks against the textbook's loop. */
#include "../rowstats/matrix_market.h"
#include "../text/command.h"
#include "rank.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>

enum { PAGES_SHOWN = 5 };

static const char usage[] =
    "usage: sample-pagerank [--csv] [FILE]\n"
    "Ranks the pages of a square Matrix Market file, in which each entry that is not 0 is a link\n"
    "from its row to its column. It prints the best pages, or every page as CSV. With no FILE it\n"
    "makes a graph of its own.\n";

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count + 1, size); /* so that NULL is always a failure */
    if (!memory)
        err(EXIT_FAILURE, "cannot hold the graph");
    return memory;
}

static market_matrix read_links(command_line command) {
    market_matrix matrix;
    line_reader reader = command_open(command, MARKET_SUFFIXES);
    market_read(&reader, &matrix);
    command_close(command, &reader);
    if (matrix.rows != matrix.columns || matrix.rows == 0)
        errx(EXIT_FAILURE, "%s is %zu by %zu; a graph is a square matrix, with at least one row",
             command.path, matrix.rows, matrix.columns);
    size_t stored = matrix.count;
    matrix.count = 0;
    for (size_t i = 0; i < stored; i++)
        if (matrix.entries[i].value != 0)
            matrix.entries[matrix.count++] = matrix.entries[i];
    return matrix;
}

/* Like the web: a few pages get most of the links, and some pages give none. */
static market_matrix make_links(void) {
    enum { PAGES = 20000, MOST_LINKS = 12 };
    market_matrix matrix = {.rows = PAGES, .columns = PAGES};
    matrix.entries = allocate((size_t)PAGES * MOST_LINKS, sizeof *matrix.entries);
    for (uint32_t page = 0; page < PAGES; page++)
        for (uint32_t link = 0; link < page % MOST_LINKS; link++) {
            double evenly = fmod((double)matrix.count * 0.6180339887498949, 1);
            matrix.entries[matrix.count++] =
                (market_entry){.row = page, .column = (uint32_t)pow(PAGES, evenly) - 1, .value = 1};
        }
    warnx("no file was given, so this is a generated graph");
    return matrix;
}

/* Sorts the links by the page that they lead to. */
static Graph make_graph(um_arena *arena, const market_matrix *links) {
    Graph graph = {.pages = links->rows,
                   .offsets = um_calloc(arena, links->rows + 1, sizeof *graph.offsets),
                   .sources = um_calloc(arena, links->count, sizeof *graph.sources),
                   .weights = um_calloc(arena, links->rows, sizeof *graph.weights)};
    if (!graph.offsets || !graph.sources || !graph.weights)
        errx(EXIT_FAILURE, "%s", um_error());
    for (size_t i = 0; i < links->count; i++) {
        graph.offsets[links->entries[i].column]++;
        graph.weights[links->entries[i].row]++;
    }
    for (size_t page = 0; page < graph.pages; page++) {
        graph.offsets[page + 1] += graph.offsets[page];
        graph.weights[page] = graph.weights[page] > 0 ? DAMPING / graph.weights[page] : 0;
    }
    /* Each offset is its row's end, and counts down to the start. */
    for (size_t i = links->count; i-- > 0;)
        graph.sources[--graph.offsets[links->entries[i].column]] = links->entries[i].row;
    return graph;
}

static double total_of(const double *values, size_t count) {
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += values[i];
    return total;
}

/* The right ranks are the only ones that add up to 1 and that a step leaves as they are. This step
 * goes through the links as they were read, and shares among all pages what no link passes on. */
static void check(const market_matrix *links, const double *ranks) {
    size_t pages = links->rows;
    double *degrees = allocate(pages, sizeof *degrees), *next = allocate(pages, sizeof *next);
    for (size_t i = 0; i < links->count; i++)
        degrees[links->entries[i].row]++;
    for (const market_entry *link = links->entries; link != links->entries + links->count; link++)
        next[link->column] += DAMPING * ranks[link->row] / degrees[link->row];
    double shared = (1 - total_of(next, pages)) / (double)pages, change = 0;
    for (size_t page = 0; page < pages; page++)
        change += fabs(next[page] + shared - ranks[page]);
    if (!(change < 100 * TOLERANCE))
        errx(EXIT_FAILURE, "the ranks are wrong: a step on the CPU changes them by %g", change);
    free(degrees);
    free(next);
}

/* It uses the ranks up. Pages are counted from 1, as in the file. */
static void print_best(double *ranks, size_t pages, size_t links) {
    printf("The ranks of %zu pages with %zu links are right. The highest:\n", pages, links);
    for (size_t shown = 0; shown < PAGES_SHOWN && shown < pages; shown++) {
        size_t best = 0;
        for (size_t page = 1; page < pages; page++)
            best = ranks[page] > ranks[best] ? page : best;
        printf("  %.6f  page %zu\n", ranks[best], best + 1);
        ranks[best] = 0;
    }
}

static void print_csv(const double *ranks, size_t pages) {
    puts("page,rank");
    for (size_t page = 0; page < pages; page++)
        printf("%zu,%.8g\n", page + 1, ranks[page]);
}

int main(int argc, char **argv) {
    command_line command = command_parse(argc, argv, usage);
    market_matrix links = command.path ? read_links(command) : make_links();

    um_arena *arena = um_arena_create(NULL);
    command_require(arena != NULL);
    if (um_arena_device(arena) < 0)
        fputs("No GPU is in use, so the CPU does the work.\n", command.csv ? stderr : stdout);
    double *ranks = rank_pages(arena, make_graph(arena, &links));
    if (!ranks)
        errx(EXIT_FAILURE, "%s", um_error());
    double total = total_of(ranks, links.rows);
    for (size_t page = 0; page < links.rows; page++)
        ranks[page] /= total;

    check(&links, ranks);
    if (command.csv)
        print_csv(ranks, links.rows);
    else
        print_best(ranks, links.rows, links.count);
    command_finish(command, arena);
    free(links.entries);
    um_arena_destroy(arena);
    return EXIT_SUCCESS;
}
