/*
 * Turns definitions, stacks and samples into the chunks of a raw file. It does no I/O, so that its
 * caller decides which thread may block. A zeroed writer is ready for use.
 */
#pragma once

#include "base/pool.h"
#include "store/events.h"

/* The id of the stream that raw_writer_sample adds to. */
#define RAW_SAMPLE_STREAM 0

/* The rows of a RAW_FRAMES or RAW_NODES record that is being gathered. */
struct pending_rows {
    uint32_t count, last_id;
    struct buffer ids, columns[3];
};

/*
 * Frames or nodes. One that is used again after its own flush is written a second time, so that a
 * damaged chunk costs its own samples and no others.
 */
struct row_series {
    uint32_t flushed;
    struct pending_rows added, repeated;
};

/* A frame as its owner keeps it. `handle` belongs to the writer, and starts as NO_INDEX. */
struct frame_description {
    uint32_t *handle;
    uint32_t module;
    uint64_t address;
    /* As in struct raw_frames. */
    uint64_t entry;
};

struct raw_writer {
    struct chunk_writer chunks;
    /* Records that wait for the next flush. */
    struct buffer definitions, others;
    /* The last chunk of definitions, until it has been written a second time. */
    struct buffer repeat;
    /* Every note so far. */
    struct pool notes;

    /* From (parent, frame) to node. */
    struct map tree;
    struct row_series frames, nodes;

    uint64_t flushed_samples;
    event_vector samples;
};

/* Any record but frames, nodes and events. */
void raw_writer_record(struct raw_writer *writer, const struct record_type *type,
                       const void *value);
/* Records a note, unless it has been already. */
void raw_writer_note(struct raw_writer *writer, const char *text);
/* Moves *node to its child for that frame. Either is added if it is new. */
MUST_CHECK struct error *raw_writer_descend(struct raw_writer *writer, uint32_t *node,
                                            struct frame_description frame);
MUST_CHECK struct error *raw_writer_sample(struct raw_writer *writer, struct event sample);
/*
 * Forgets the stacks seen so far, so that memory stays flat, and so that later samples do not
 * depend on earlier chunks. Ids are never reused.
 */
void raw_writer_forget(struct raw_writer *writer);

/* So much is waiting that a flush should not be put off. */
bool raw_writer_is_full(const struct raw_writer *writer);
/* Appends all that is waiting to `out`. After the `last` flush, nothing remains to repeat. */
MUST_CHECK struct error *raw_writer_flush(struct raw_writer *writer, bool last, struct buffer *out);
void raw_writer_deinit(struct raw_writer *writer);
