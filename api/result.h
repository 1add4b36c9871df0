/* An open result. Nothing in it changes, which is what lets threads share it. */
#pragma once

#include "store/profile.h"
#include "store/result.h"

struct defprof_result {
    struct result directory;
    struct profile profile;
};
