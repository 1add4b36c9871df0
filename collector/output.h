/*
 * Appends to the raw file from a thread of its own, since a write to a cluster file system can
 * stall. What cannot be written, as on a full disk, is kept and tried again, up to a limit.
 */
#pragma once

#include "base/buffer.h"
#include "base/worker.h"

struct output {
    struct worker worker;
    const char *path;
    int descriptor;

    /* These belong to the thread until output_finish. */
    struct buffer unwritten;
    uint64_t written;
    /* The errno value of the last write if it failed. */
    int failure;
    bool gave_up;
};

/* Takes the descriptor. */
MUST_CHECK struct error *output_init(struct output *output, int descriptor, const char *path);
/* Takes the buffer's contents. */
MUST_CHECK struct error *output_append(struct output *output, struct buffer *chunks);
/* Waits for the writes and closes the file. Fails if anything is missing from it. */
MUST_CHECK struct error *output_finish(struct output *output);
void output_deinit(struct output *output);
