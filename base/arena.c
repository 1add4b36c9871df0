#include "base/arena.h"

#include <stdalign.h>
#include <stdlib.h>

#include "base/numbers.h"

struct arena_block {
    struct arena_block *older;
    size_t size;
    alignas(max_align_t) uint8_t data[];
};

void *arena_allocate(struct arena *arena, size_t size)
{
    if (size > SIZE_MAX / 4)
        return NULL;
    size = roundup(size, alignof(max_align_t));
    if (!arena->newest || size > arena->newest->size - arena->used) {
        size_t usual = arena->newest ? MIN(2 * arena->newest->size, MIB) : 512;
        struct arena_block *block = calloc(1, sizeof(*block) + MAX(size, usual));
        if (!block)
            return NULL;
        block->older = arena->newest;
        block->size = MAX(size, usual);
        *arena = (struct arena){.newest = block};
    }
    arena->used += size;
    return arena->newest->data + arena->used - size;
}

struct error *arena_keep_bytes(struct arena *arena, struct bytes *bytes)
{
    uint8_t *copy = arena_allocate(arena, bytes->size + 1);
    if (!copy)
        return &error_no_memory;
    if (bytes->size)
        memcpy(copy, bytes->data, bytes->size);
    bytes->data = copy;
    return NULL;
}

struct error *arena_keep_text(struct arena *arena, const char **text)
{
    struct bytes bytes = bytes_of_text(*text);
    TRY(arena_keep_bytes(arena, &bytes));
    *text = (const char *)bytes.data;
    return NULL;
}

struct error *arena_split(struct arena *arena, const char *list, const char *separators,
                          text_vector *items)
{
    TRY(arena_keep_text(arena, &list));
    for (char *rest = (char *)list, *item; (item = strsep(&rest, separators));)
        if (*item)
            TRY(vector_push(items, item));
    return NULL;
}

void arena_deinit(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
    arena->used = 0;
}
