/*
 * The distinct modules of all raw files. A module is its name with its build-id, or without one its
 * file checksum. A run that did not finish the code checksum shares the module of one that did.
 */
#pragma once

#include "base/pool.h"
#include "store/raw_format.h"
#include "store/result.h"

struct catalog_module {
    struct identity identity;
    /* The first few that it ran from. */
    text_vector paths;
    /* For code that a JIT compiler made: from an address to its name in `code_names`. */
    struct map code_names;
};

/* What is known of a raw file after its definitions were read. */
struct catalog_file {
    /* From its own module ids to variants, and the real time of its start, or 0. */
    struct map variants;
    uint64_t start;
};

/* A zeroed one is empty. */
struct catalog {
    VECTOR(struct catalog_module) modules;
    /* In the order of the result's raw files. */
    VECTOR(struct catalog_file) files;
    /* A variant is an identity as one run recorded it. These give its id, and its module. */
    struct pool variant_keys;
    index_vector module_of_variant;
    struct pool code_names;
    /* The module for addresses that cannot be placed. */
    uint32_t unknown;
    struct arena arena;
};

MUST_CHECK struct error *catalog_init(struct catalog *catalog, const struct result *result);
/* The module that a raw file calls `id`. */
uint32_t catalog_module_of(const struct catalog *catalog, size_t file, uint64_t id);
/* The module with an identity that was recorded earlier in the same result, or NO_INDEX. */
MUST_CHECK struct error *catalog_find(struct catalog *catalog, const struct identity *identity,
                                      uint32_t *module);
void catalog_deinit(struct catalog *catalog);
