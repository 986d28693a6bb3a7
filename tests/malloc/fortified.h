/* Calls that the C library's headers give other names, in an optimized and fortified file. */
#ifndef UMNEST_TESTS_FORTIFIED_H
#define UMNEST_TESTS_FORTIFIED_H

#include <stdio.h>

char *fortified_asprintf(int number);
char *fortified_vasprintf(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *fortified_getline(FILE *file);

#endif
