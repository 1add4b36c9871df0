/* A hash map from a 64-bit key to a row index. A zeroed map is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/numbers.h"

struct map_slot {
    uint64_t key;
    /* NO_INDEX in a free slot. */
    uint32_t value;
} __attribute__((packed));

struct map {
    struct map_slot *slots;
    size_t count, capacity;
};

static inline uint64_t map_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* NO_INDEX if the key is absent. */
uint32_t map_get(const struct map *map, uint64_t key);
/* Adds or replaces. The value may not be NO_INDEX. */
MUST_CHECK struct error *map_put(struct map *map, uint64_t key, uint32_t value);
void map_remove(struct map *map, uint64_t key);
void map_deinit(struct map *map);
