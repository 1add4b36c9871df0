#include "base/vector.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"

/* Every vector has this layout. It is copied in and out, which keeps aliasing rules intact. */
typedef VECTOR(char) any_vector;

struct error *vector_grow(void *vector, size_t item_size, size_t capacity)
{
    any_vector any;
    memcpy(&any, vector, sizeof(any));
    any.capacity = MAX(capacity, any.capacity + any.capacity / 2 + 8);
    any.items = reallocarray(any.items, any.capacity, item_size);
    if (!any.items)
        return &error_no_memory;
    memcpy(vector, &any, sizeof(any));
    memory_prefer_huge_pages(any.items, any.capacity * item_size);
    return NULL;
}

struct error *vector_set_count(void *vector, size_t item_size, size_t count, int fill)
{
    any_vector any;
    memcpy(&any, vector, sizeof(any));
    if (count > any.capacity) {
        TRY(vector_grow(vector, item_size, count));
        memcpy(&any, vector, sizeof(any));
    }
    if (count > any.count)
        memset(any.items + any.count * item_size, fill, (count - any.count) * item_size);
    any.count = count;
    memcpy(vector, &any, sizeof(any));
    return NULL;
}

void vector_deinit(void *vector)
{
    any_vector any;
    memcpy(&any, vector, sizeof(any));
    free(any.items);
    memset(vector, 0, sizeof(any));
}

void numbers_sort_unique(number_vector *numbers)
{
    vector_sort(numbers, compare_uint64);
    size_t kept = 0;
    vector_each (number, numbers)
        if (kept == 0 || numbers->items[kept - 1] != *number)
            numbers->items[kept++] = *number;
    numbers->count = kept;
}
