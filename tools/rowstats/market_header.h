/* The first lines of a Matrix Market file, and the words that all its lines are made of. */
#ifndef TOOLS_ROWSTATS_MARKET_HEADER_H
#define TOOLS_ROWSTATS_MARKET_HEADER_H

#include "../text/lines.h"

#define MARKET_MAX_ROWS ((size_t)100000000)
#define MARKET_MAX_COLUMNS ((size_t)4000000000)
#define MARKET_MAX_ENTRIES ((size_t)4000000000)
#define MARKET_MAX_LINE ((size_t)1 << 20)

typedef enum market_format { MARKET_COORDINATE, MARKET_ARRAY } market_format;
typedef enum market_field {
    MARKET_REAL,
    MARKET_INTEGER,
    MARKET_UNSIGNED,
    MARKET_PATTERN
} market_field;
typedef enum market_symmetry { MARKET_GENERAL, MARKET_SYMMETRIC, MARKET_SKEW } market_symmetry;

typedef struct market_header {
    market_format format;
    market_field field;
    market_symmetry symmetry;
    size_t rows, columns;
    size_t stored; /* the lines of entries that must follow */
} market_header;

bool market_read_header(line_reader *reader, market_header *header);

/* The next line that is neither blank nor a comment, or NULL. */
char *market_next_line(line_reader *reader);

/* Cuts a line into `count` words; `expected` names them for the message. Further words are an
 * error if `has_more` is NULL, and otherwise set it. */
bool market_split(line_reader *reader, char *line, char **words, size_t count, const char *expected,
                  bool *has_more);

/* A number too large for size_t reads as SIZE_MAX, which is past every limit. */
bool market_whole_number(line_reader *reader, const char *word, const char *name, size_t *number);

#endif
