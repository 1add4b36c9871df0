/*
 * Interns byte strings: equal strings get the same id, and ids count up from 0. A zeroed pool is
 * empty. Adding moves the contents, so hold ids, and never add a pool's own bytes to it.
 */
#pragma once

#include "base/bytes.h"
#include "base/map.h"
#include "base/vector.h"

struct pool {
    /* Each entry, followed by a NUL. With `ends`, this is the pool's whole state. */
    VECTOR(char) contents;
    index_vector ends;
    /* From hash to id, for the first `indexed` entries; the rest join on the next look-up. */
    struct map by_hash;
    size_t indexed;
};

MUST_CHECK struct error *pool_intern(struct pool *pool, struct bytes bytes, uint32_t *id);
MUST_CHECK struct error *pool_intern_text(struct pool *pool, const char *text, uint32_t *id);
/* Adds an entry without looking for an equal one, for input that is known to have no repeats. */
MUST_CHECK struct error *pool_append(struct pool *pool, struct bytes bytes);
/* Sets the id to NO_INDEX if there is no such entry. */
MUST_CHECK struct error *pool_find(struct pool *pool, struct bytes bytes, uint32_t *id);
void pool_deinit(struct pool *pool);

static inline size_t pool_count(const struct pool *pool)
{
    return pool->ends.count;
}

static inline struct bytes pool_bytes(const struct pool *pool, uint32_t id)
{
    uint32_t start = id ? pool->ends.items[id - 1] : 0;
    return bytes_at(pool->contents.items + start, pool->ends.items[id] - start - 1);
}

static inline const char *pool_text(const struct pool *pool, uint32_t id)
{
    return (const char *)pool_bytes(pool, id).data;
}
