/* Sets of numbers that people write as "0-3,100", such as ranks. A zeroed list is empty. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

/* Both ends are included. */
struct number_range {
    uint32_t first, last;
};

/* Ascending, with a gap between neighbours. vector_deinit frees it. */
typedef VECTOR(struct number_range) range_list;

/* Replaces the list. Ranges may overlap and come in any order. Failure is a usage error. */
MUST_CHECK struct error *range_list_parse(range_list *list, const char *text);
/* No range that was added before may start after `first`. */
MUST_CHECK struct error *range_list_add(range_list *list, uint32_t first, uint32_t last);
/* Fills an empty list with what is in `from` and not in `removed`. */
MUST_CHECK struct error *range_list_subtract(range_list *list, const range_list *from,
                                             const range_list *removed);

bool range_list_has(const range_list *list, uint64_t number);
/* How many numbers it holds. */
uint64_t range_list_size(const range_list *list);
/* Appends the list. After `most` ranges, the rest is counted: "0-3,100 and 12 more". */
void range_list_format(const range_list *list, size_t most, struct buffer *out);
