/*
 * Samples with a CPU timer in each thread, through a preloaded library; see runtime/. It needs no
 * perf events and copies whole stacks, but misses programs that ignore LD_PRELOAD.
 */
#pragma once

#include "collector/sampler.h"

/* The sampler has to be closed also after a failure. */
MUST_CHECK struct error *timer_sampler_open(const struct settings *settings, uint32_t target,
                                            struct sampler **opened);
