#include "store/raw_writer.h"

#include "base/scope.h"

void raw_writer_record(struct raw_writer *writer, const struct record_type *type, const void *value)
{
    record_encode(type->kind <= RAW_NOTE ? &writer->definitions : &writer->others, type, value);
}

void raw_writer_note(struct raw_writer *writer, const char *text)
{
    size_t known = pool_count(&writer->notes);
    uint32_t id;
    if (error_discard(pool_intern_text(&writer->notes, text, &id)) || id == known)
        raw_writer_record(writer, &raw_note_type, &(struct raw_note){text});
}

/* A handle is an id, with this bit once the row has been written twice. */
#define REPEATED ((uint32_t)1 << 31)

static uint32_t id_of(uint32_t handle)
{
    return handle & ~REPEATED;
}

/* Where the row has to be written, or NULL if nowhere. Updates the handle. */
static struct pending_rows *rows_for(struct row_series *series, uint32_t *handle)
{
    if (*handle == NO_INDEX) {
        *handle = series->flushed + series->added.count++;
        return &series->added;
    }
    if (*handle >= series->flushed)
        return NULL;
    struct pending_rows *rows = &series->repeated;
    buffer_varint(&rows->ids, zigzag_encode((uint64_t)*handle - rows->last_id));
    rows->last_id = *handle;
    rows->count++;
    *handle |= REPEATED;
    return rows;
}

struct error *raw_writer_descend(struct raw_writer *writer, uint32_t *node,
                                 struct frame_description frame)
{
    writer->nodes.flushed = MAX(writer->nodes.flushed, NODE_ROOTS);
    if (writer->nodes.flushed + writer->nodes.added.count >= REPEATED - 1)
        return error_new("a raw file cannot hold more than two billion call paths");
    struct pending_rows *rows = rows_for(&writer->frames, frame.handle);
    if (rows) {
        buffer_varint(&rows->columns[0], frame.module);
        buffer_varint(&rows->columns[1], frame.address);
        buffer_varint(&rows->columns[2], frame.entry);
    }
    uint32_t parent = *node;
    uint64_t key = map_pair(parent, id_of(*frame.handle));
    uint32_t handle = map_get(&writer->tree, key);
    rows = rows_for(&writer->nodes, &handle);
    *node = id_of(handle);
    if (!rows)
        return NULL;
    buffer_varint(&rows->columns[0], parent < NODE_ROOTS ? parent : *node - parent + 1);
    buffer_varint(&rows->columns[1], id_of(*frame.handle));
    return map_put(&writer->tree, key, handle);
}

struct error *raw_writer_sample(struct raw_writer *writer, struct event sample)
{
    return vector_push(&writer->samples, sample);
}

void raw_writer_forget(struct raw_writer *writer)
{
    map_deinit(&writer->tree);
}

bool raw_writer_is_full(const struct raw_writer *writer)
{
    return writer->definitions.size + writer->others.size > MIB ||
           writer->samples.count + writer->nodes.added.count + writer->nodes.repeated.count >
               64 * KIB;
}

/* Empties a column. Its bytes stay valid until it is next written. */
static struct bytes take_column(struct buffer *column, struct buffer *destination)
{
    destination->failed |= column->failed;
    return bytes_at(column->data, TAKE(column->size));
}

static void encode_rows(struct pending_rows *rows, const struct record_type *type, uint32_t first,
                        struct buffer *out)
{
    struct bytes ids = take_column(&rows->ids, out), columns[COUNT_OF(rows->columns)];
    for (size_t index = 0; index < COUNT_OF(columns); index++)
        columns[index] = take_column(&rows->columns[index], out);
    struct raw_frames frames = {first, rows->count, ids, columns[0], columns[1], columns[2]};
    struct raw_nodes nodes = {first, rows->count, ids, columns[0], columns[1]};
    if (rows->count)
        record_encode(out, type, type == &raw_frames_type ? (void *)&frames : &nodes);
    rows->count = rows->last_id = 0;
}

static void encode_series(struct row_series *series, const struct record_type *type,
                          struct buffer *out)
{
    uint32_t first = series->flushed;
    series->flushed += series->added.count;
    encode_rows(&series->repeated, type, 0, out);
    encode_rows(&series->added, type, first, out);
}

/* In the order in which they refer to each other. */
static void encode_stacks_and_samples(struct raw_writer *writer, struct buffer *out)
{
    encode_series(&writer->frames, &raw_frames_type, out);
    encode_series(&writer->nodes, &raw_nodes_type, out);
    if (writer->samples.count)
        events_encode(out, RAW_SAMPLE_STREAM, writer->flushed_samples, &writer->samples);
    writer->flushed_samples += TAKE(writer->samples.count);
}

struct error *raw_writer_flush(struct raw_writer *writer, bool last, struct buffer *out)
{
    writer->chunks.format = &raw_format;
    SCOPED(buffer_deinit) struct buffer data = {0};
    encode_stacks_and_samples(writer, &data);
    buffer_append(&data, take_column(&writer->others, &data));
    struct bytes definitions = take_column(&writer->definitions, &data);
    TRY(buffer_status(&data));

    buffer_append(out, take_column(&writer->repeat, out));
    TRY(chunk_append(&writer->chunks, RAW_TAG_DEFINITIONS, definitions, &writer->repeat));
    buffer_append(out, buffer_bytes(&writer->repeat));
    /* The chunk that says the run finished comes last, so that a cut file never claims it. */
    if (last)
        buffer_append(out, take_column(&writer->repeat, out));
    TRY(chunk_append(&writer->chunks, 0, buffer_bytes(&data), out));
    return buffer_status(out);
}

static void pending_rows_deinit(struct pending_rows *rows)
{
    buffer_deinit(&rows->ids);
    for (size_t index = 0; index < COUNT_OF(rows->columns); index++)
        buffer_deinit(&rows->columns[index]);
}

void raw_writer_deinit(struct raw_writer *writer)
{
    pending_rows_deinit(&writer->frames.added);
    pending_rows_deinit(&writer->frames.repeated);
    pending_rows_deinit(&writer->nodes.added);
    pending_rows_deinit(&writer->nodes.repeated);
    buffer_deinit(&writer->definitions);
    buffer_deinit(&writer->others);
    buffer_deinit(&writer->repeat);
    chunk_writer_deinit(&writer->chunks);
    pool_deinit(&writer->notes);
    map_deinit(&writer->tree);
    vector_deinit(&writer->samples);
}
