/* Scope guards: `SCOPED(thing_deinit) struct thing thing = {0};` cleans up on every way out. */
#pragma once

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SCOPED(function) __attribute__((cleanup(function)))

/* Takes the address of any pointer that came from malloc. */
static inline void free_pointer(void *address)
{
    void *pointer;
    memcpy(&pointer, address, sizeof(pointer));
    free(pointer);
}

static inline void close_descriptor(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

static inline void close_directory(DIR **directory)
{
    if (*directory)
        closedir(*directory);
}

/* Moves a value out of a guarded variable, leaving one that needs no cleanup. */
#define TAKE(variable)                                                                             \
    ({                                                                                             \
        __typeof__(variable) taken = (variable);                                                   \
        (variable) = (__typeof__(variable)){0};                                                    \
        taken;                                                                                     \
    })

static inline int take_descriptor(int *descriptor)
{
    int taken = *descriptor;
    *descriptor = -1;
    return taken;
}
