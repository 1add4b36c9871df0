/* cmocka, and what all unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/scope.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

static inline void must(struct error *error)
{
    if (error) {
        fail_msg("%s", error->message);
        abort();
    }
}

/* Seeded, so that every run tries the same cases. */
static inline uint64_t random_below(uint64_t limit)
{
    static uint64_t state = 0x9e3779b97f4a7c15;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state % limit;
}
