#include "base/map.h"

#include <stdlib.h>
#include <string.h>

static size_t home_of(const struct map *map, uint64_t key)
{
    key = (key ^ key >> 32) * 0x9e3779b97f4a7c15;
    return (size_t)(key >> 32) & (map->capacity - 1);
}

/* The slot that holds the key, or the free one where it belongs. */
static struct map_slot *find(const struct map *map, uint64_t key)
{
    size_t index = home_of(map, key);
    while (map->slots[index].value != NO_INDEX && map->slots[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->slots[index];
}

static struct error *grow(struct map *map)
{
    struct map larger = {.count = map->count, .capacity = MAX(2 * map->capacity, 16)};
    larger.slots = reallocarray(NULL, larger.capacity, sizeof(*larger.slots));
    if (!larger.slots)
        return &error_no_memory;
    memset(larger.slots, 0xff, larger.capacity * sizeof(*larger.slots));
    for (size_t index = 0; index < map->capacity; index++)
        if (map->slots[index].value != NO_INDEX)
            *find(&larger, map->slots[index].key) = map->slots[index];
    free(map->slots);
    *map = larger;
    return NULL;
}

uint32_t map_get(const struct map *map, uint64_t key)
{
    return map->count ? find(map, key)->value : NO_INDEX;
}

struct error *map_put(struct map *map, uint64_t key, uint32_t value)
{
    if (4 * map->count >= 3 * map->capacity)
        TRY(grow(map));
    struct map_slot *slot = find(map, key);
    map->count += slot->value == NO_INDEX;
    *slot = (struct map_slot){key, value};
    return NULL;
}

void map_remove(struct map *map, uint64_t key)
{
    if (map_get(map, key) == NO_INDEX)
        return;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(find(map, key) - map->slots);
    /* Entries that probed past the hole move back into it, so no tombstones are needed. */
    for (size_t next = (hole + 1) & mask; map->slots[next].value != NO_INDEX;
         next = (next + 1) & mask) {
        size_t home = home_of(map, map->slots[next].key);
        if (((next - home) & mask) >= ((next - hole) & mask)) {
            map->slots[hole] = map->slots[next];
            hole = next;
        }
    }
    map->slots[hole].value = NO_INDEX;
    map->count--;
}

void map_deinit(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
