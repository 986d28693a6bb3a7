/* Keeps the libraries' own memory out of arenas when they are static.
 *
 * They are then part of the program's link, and their calls of malloc would be wrapped like any
 * other. So they are compiled with those calls renamed to the functions here, which pause the
 * redirection. The reference to it is weak, since most programs do not link umnest::malloc. */
#undef malloc
#undef calloc
#undef getdelim

#include <stdio.h>
#include <stdlib.h>
#include <umnest/malloc.h>

#pragma weak um_redirection_of_thread_

static um_arena *redirect(um_arena *arena) {
    if (!um_redirection_of_thread_)
        return NULL;
    um_arena *before = um_redirection_of_thread_()->arena;
    um_redirection_of_thread_()->arena = arena;
    return before;
}

#define OWN(type, name, parameters, arguments)                                                     \
    type umi_own_##name parameters;                                                                \
    type umi_own_##name parameters {                                                               \
        um_arena *arena = redirect(NULL);                                                          \
        type result = name arguments;                                                              \
        redirect(arena);                                                                           \
        return result;                                                                             \
    }

OWN(void *, malloc, (size_t bytes), (bytes))
OWN(void *, calloc, (size_t count, size_t size), (count, size))
OWN(ssize_t, getdelim, (char **line, size_t *room, int end, FILE *file), (line, room, end, file))
