#include "store/sample_blocks.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/scope.h"

static const struct chunk_format samples_format = {"samples file", {'D', 'P', 'S', 'B'}, 1, 1};

#define SAMPLES_IN_A_BLOCK (16 * KIB)

struct error *block_writer_flush(struct block_writer *writer)
{
    if (writer->waiting.count == 0)
        return NULL;
    struct profile_block block = {
        .first_time = UINT64_MAX, .run = writer->run, .metric = writer->metric};
    if (writer->profile->blocks.count)
        block.offset = vector_last(&writer->profile->blocks)->offset +
                       vector_last(&writer->profile->blocks)->size;
    vector_each (sample, &writer->waiting) {
        sample->time -= sample->time % MICROSECOND;
        block.first_time = MIN(block.first_time, sample->time);
        block.last_time = MAX(block.last_time, sample->time);
    }
    writer->chunks.format = &samples_format;
    writer->records.size = writer->packed.size = 0;
    events_encode(&writer->records, 0, 0, &writer->waiting);
    writer->waiting.count = 0;
    TRY(buffer_status(&writer->records));
    TRY(chunk_append(&writer->chunks, 0, buffer_bytes(&writer->records), &writer->packed));
    TRY(file_write(writer->profile->samples_descriptor, buffer_bytes(&writer->packed),
                   writer->name));
    block.size = writer->packed.size;
    return vector_push(&writer->profile->blocks, block);
}

struct error *block_writer_add(struct block_writer *writer, uint32_t run,
                               const event_vector *samples)
{
    if (run != writer->run)
        TRY(block_writer_flush(writer));
    writer->run = run;
    vector_each (sample, samples) {
        TRY(vector_push(&writer->waiting, *sample));
        if (writer->waiting.count == SAMPLES_IN_A_BLOCK)
            TRY(block_writer_flush(writer));
    }
    return NULL;
}

void block_writer_deinit(struct block_writer *writer)
{
    vector_deinit(&writer->waiting);
    chunk_writer_deinit(&writer->chunks);
    buffer_deinit(&writer->records);
    buffer_deinit(&writer->packed);
}

struct error *block_read(const struct profile *profile, const struct profile_block *block,
                         event_vector *samples)
{
    SCOPED(chunk_reader_deinit)
    struct chunk_reader reader = {&samples_format, profile->samples_descriptor, block->offset,
                                  .end = block->offset + block->size};
    struct bytes plain;
    TRY(chunk_next(&reader, 0, &plain));
    struct cursor cursor = cursor_over(plain);
    struct record record;
    struct raw_events events;
    if (!record_next(&cursor, &record))
        return record_malformed("block in the store's samples file");
    TRY(record_decode(&record, &raw_events_type, &events));
    samples->count = 0;
    TRY(events_decode(&events, samples));
    vector_each (sample, samples)
        if (sample->node >= profile->nodes.count || sample->thread >= profile->threads.count)
            return record_malformed("sample in the store's samples file");
    return NULL;
}
