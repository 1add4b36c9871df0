/* Small arithmetic that every layer needs. */
#pragma once

#include <stdint.h>
#include <sys/param.h> /* MIN and MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
/* The three-way comparison that qsort wants. */
#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)
#define GIB ((uint64_t)1 << 30)

/* No row, in tables that are indexed by uint32_t. */
#define NO_INDEX UINT32_MAX

static inline double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0.0;
}

static inline uint64_t subtract_or_zero(uint64_t from, uint64_t amount)
{
    return from > amount ? from - amount : 0;
}

/* Signed differences, folded so that small ones of either sign make short varints. */
static inline uint64_t zigzag_encode(uint64_t difference)
{
    return (difference << 1) ^ (0 - (difference >> 63));
}

static inline uint64_t zigzag_decode(uint64_t folded)
{
    return (folded >> 1) ^ (0 - (folded & 1));
}

static inline int compare_uint64(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}
