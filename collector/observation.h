/* What a sampler reports about the target, in terms that do not depend on the sampler. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "base/worker.h"
#include "collector/unwind/machine.h"

/* An executable mapping, as the kernel describes it. */
struct mapping_report {
    uint64_t start, end, offset;
    /* The kernel gives one of these, or neither for memory without a file. */
    uint64_t inode;
    struct bytes build_id;
    const char *path;
};

enum observation_kind {
    OBSERVED_SAMPLE,
    OBSERVED_MAPPING,
    /* A new thread, which is a new process if its pid is not its parent's. */
    OBSERVED_FORK,
    OBSERVED_EXEC,
    OBSERVED_RENAME,
    OBSERVED_EXIT,
    /* Observations of any kind may be missing after this one. */
    OBSERVED_GAP,
};

/* A place in the batch's `data`. */
struct extent {
    uint32_t offset, size;
};

struct observation {
    /* On the monotonic clock. */
    uint64_t time;
    /* Orders observations with the same time. */
    uint32_t sequence;
    uint32_t kind, pid, tid;
    /* A sample's stack, a mapping's path, or a thread's new name. Text ends with a NUL. */
    struct extent contents;
    union {
        struct {
            uint64_t weight;
            uint32_t cpu;
            bool in_kernel;
            /* A struct registers; empty if the thread had no user context. */
            struct extent registers;
        } sample;
        struct {
            uint64_t start, end, offset, inode;
            struct extent build_id;
        } mapping;
        struct {
            uint32_t pid, tid;
        } parent;
    };
};

/* Above a main thread's first frame lie kilobytes of environment and padding, not worth copying. */
struct stack_top {
    uint32_t tid;
    uint64_t address;
};

/* One round of observations, in order of time, and all later than those of the round before. */
struct batch {
    struct job job;
    VECTOR(struct observation) observations;
    struct buffer data;
    uint64_t lost_samples;
    /* The kernel took fewer samples than it was asked to. */
    bool throttled;
    /* What unwinding has found out, for the sampler when it fills the batch again. */
    struct stack_top top;
};

static inline struct bytes batch_bytes(const struct batch *batch, struct extent extent)
{
    return bytes_slice(buffer_bytes(&batch->data), extent.offset, extent.size);
}
