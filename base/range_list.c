#include "base/range_list.h"

#include <inttypes.h>

#include "base/numbers.h"
#include "base/scope.h"

/* Moves *text past a number and the spaces around it. */
static bool read_number(const char **text, uint32_t *number)
{
    const char *digits = *text + strspn(*text, " ");
    size_t length = strspn(digits, "0123456789");
    uint64_t value = length ? strtoull(digits, NULL, 10) : UINT64_MAX;
    *number = (uint32_t)value;
    *text = digits + length + strspn(digits + length, " ");
    return value <= UINT32_MAX;
}

static bool read_range(const char **text, struct number_range *range)
{
    if (!read_number(text, &range->first))
        return false;
    range->last = range->first;
    if (**text != '-')
        return true;
    ++*text;
    return read_number(text, &range->last) && range->first <= range->last;
}

static int compare_ranges(const void *left, const void *right)
{
    return COMPARE(((const struct number_range *)left)->first,
                   ((const struct number_range *)right)->first);
}

struct error *range_list_parse(range_list *list, const char *text)
{
    SCOPED(vector_deinit) range_list typed = {0};
    list->count = 0;
    for (const char *rest = text;; rest++) {
        struct number_range range;
        if (!read_range(&rest, &range) || (*rest && *rest != ','))
            return error_usage("'%s' is no list of numbers and ascending ranges, such as 0-3,100",
                               text);
        TRY(vector_push(&typed, range));
        if (!*rest)
            break;
    }
    vector_sort(&typed, compare_ranges);
    vector_each (range, &typed)
        TRY(range_list_add(list, range->first, range->last));
    return NULL;
}

struct error *range_list_add(range_list *list, uint32_t first, uint32_t last)
{
    if (list->count == 0 || first > (uint64_t)vector_last(list)->last + 1)
        return vector_push(list, (struct number_range){first, last});
    vector_last(list)->last = MAX(vector_last(list)->last, last);
    return NULL;
}

struct error *range_list_subtract(range_list *list, const range_list *from,
                                  const range_list *removed)
{
    vector_each (range, from) {
        uint64_t next = range->first;
        for (size_t index = vector_partition(removed, hole, hole->last < range->first);
             index < removed->count && removed->items[index].first <= range->last; index++) {
            if (next < removed->items[index].first)
                TRY(range_list_add(list, (uint32_t)next, removed->items[index].first - 1));
            next = (uint64_t)removed->items[index].last + 1;
        }
        if (next <= range->last)
            TRY(range_list_add(list, (uint32_t)next, range->last));
    }
    return NULL;
}

bool range_list_has(const range_list *list, uint64_t number)
{
    size_t index = vector_partition(list, range, range->last < number);
    return index < list->count && list->items[index].first <= number;
}

static uint64_t size_from(const range_list *list, size_t first)
{
    uint64_t size = 0;
    for (size_t index = first; index < list->count; index++)
        size += (uint64_t)list->items[index].last - list->items[index].first + 1;
    return size;
}

uint64_t range_list_size(const range_list *list)
{
    return size_from(list, 0);
}

void range_list_format(const range_list *list, size_t most, struct buffer *out)
{
    for (size_t index = 0; index < MIN(list->count, most); index++) {
        struct number_range range = list->items[index];
        buffer_printf(out, "%s%" PRIu32, index ? "," : "", range.first);
        if (range.last > range.first)
            buffer_printf(out, "-%" PRIu32, range.last);
    }
    if (list->count > most)
        buffer_printf(out, " and %" PRIu64 " more", size_from(list, most));
}
