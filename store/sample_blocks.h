/*
 * The samples file of a store: every sample, in blocks that the profile indexes. Threads and nodes
 * are rows of the profile. Each block is checked as it is read.
 */
#pragma once

#include "store/events.h"
#include "store/profile.h"

/* Set the first three members, and zero the rest. It appends to the profile's samples file. */
struct block_writer {
    struct profile *profile;
    /* For error messages. */
    const char *name;
    enum metric metric;
    /* The run that the waiting samples belong to. */
    uint32_t run;
    event_vector waiting;
    struct chunk_writer chunks;
    struct buffer records, packed;
};

MUST_CHECK struct error *block_writer_add(struct block_writer *writer, uint32_t run,
                                          const event_vector *samples);
MUST_CHECK struct error *block_writer_flush(struct block_writer *writer);
void block_writer_deinit(struct block_writer *writer);

/* Replaces `samples`. A damaged block is an error with the number EBADMSG. */
MUST_CHECK struct error *block_read(const struct profile *profile,
                                    const struct profile_block *block, event_vector *samples);
