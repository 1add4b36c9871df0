/* What the user asked the collector to do. */
#pragma once

#include "base/clock.h"
#include "base/vector.h"

enum follow {
    FOLLOW_ROOT,
    FOLLOW_ALL
};
enum finalization_mode {
    MODE_DEFERRED,
    MODE_FULL,
    MODE_FAST,
    MODE_NONE
};

/* In the order of the enumerations, and ending with NULL. */
extern const char *const follow_names[], *const finalization_mode_names[];

struct settings {
    /* Ends with NULL. */
    char *const *command;
    const char *result_name;
    uint64_t frequency;
    /* 0 leaves it to the sampler. */
    uint64_t stack_size;
    unsigned follow, finalization_mode;
    /* For the finalizer, in the modes that run it. */
    text_vector search_directories;
    bool keeps_binaries, quiet;
};

static inline uint64_t settings_period(const struct settings *settings)
{
    return SECOND / settings->frequency;
}

static inline bool settings_finalize_at_once(const struct settings *settings)
{
    return settings->finalization_mode == MODE_FULL || settings->finalization_mode == MODE_FAST;
}

/* Leaves `command` NULL if the help or the version was printed instead. */
MUST_CHECK struct error *settings_parse(struct settings *settings, char *const *arguments);
void settings_deinit(struct settings *settings);
