#include "store/events.h"

#include "base/clock.h"
#include "base/scope.h"

enum column {
    /* The difference from the event before, folded. */
    COLUMN_TIME,
    COLUMN_THREAD,
    /*
     * A node above all earlier ones in the record is most often the next new stack, so it is given
     * as 2 * (its distance from the highest) + 1; any other as 2 * id.
     */
    COLUMN_NODE,
    COLUMN_CPU,
    COLUMN_WEIGHT,
    COLUMN_FLAGS,
    COLUMN_COUNT,
};

void events_encode(struct buffer *out, uint64_t stream, uint64_t first, const event_vector *events)
{
    struct buffer columns[COLUMN_COUNT] = {0};
    uint64_t time = 0, highest = 0;
    vector_each (event, events) {
        uint64_t node = event->node;
        buffer_varint(&columns[COLUMN_TIME], zigzag_encode(event->time / MICROSECOND - time));
        buffer_varint(&columns[COLUMN_THREAD], event->thread);
        buffer_varint(&columns[COLUMN_NODE], node > highest ? 2 * (node - highest) + 1 : 2 * node);
        buffer_varint(&columns[COLUMN_CPU], event->cpu);
        buffer_varint(&columns[COLUMN_WEIGHT], event->weight);
        buffer_varint(&columns[COLUMN_FLAGS], event->flags);
        time = event->time / MICROSECOND;
        highest = MAX(highest, node);
    }
    SCOPED(buffer_deinit) struct buffer joined = {0};
    for (unsigned id = 0; id < COLUMN_COUNT; id++) {
        buffer_varint(&joined, id);
        buffer_block(&joined, buffer_bytes(&columns[id]));
        joined.failed |= columns[id].failed;
        buffer_deinit(&columns[id]);
    }
    out->failed |= joined.failed;
    record_encode(
        out, &raw_events_type,
        &(struct raw_events){stream, first, events->count, MICROSECOND, buffer_bytes(&joined)});
}

static uint64_t next_or_zero(struct cursor *column)
{
    return column->position ? cursor_varint(column) : 0;
}

struct error *events_decode(const struct raw_events *record, event_vector *events)
{
    struct cursor columns[COLUMN_COUNT] = {0}, all = cursor_over(record->columns);
    while (all.left) {
        uint64_t id = cursor_varint(&all);
        struct bytes column = cursor_block(&all);
        if (id < COLUMN_COUNT)
            columns[id] = cursor_over(column);
    }
    if (all.failed || record->count > columns[COLUMN_TIME].left)
        return record_malformed("events");
    TRY(vector_reserve(events, events->count + record->count));
    uint64_t time = 0, highest = 0;
    for (uint64_t index = 0; index < record->count; index++) {
        time += zigzag_decode(cursor_varint(&columns[COLUMN_TIME]));
        uint64_t node = next_or_zero(&columns[COLUMN_NODE]);
        node = node & 1 ? highest + node / 2 : node / 2;
        highest = MAX(highest, node);
        events->items[events->count + index] = (struct event){
            .time = time * record->time_unit,
            .weight = next_or_zero(&columns[COLUMN_WEIGHT]),
            .thread = (uint32_t)next_or_zero(&columns[COLUMN_THREAD]),
            .node = (uint32_t)node,
            .cpu = (uint32_t)next_or_zero(&columns[COLUMN_CPU]),
            .flags = (uint32_t)next_or_zero(&columns[COLUMN_FLAGS]),
        };
    }
    for (unsigned id = 0; id < COLUMN_COUNT; id++)
        if (columns[id].failed)
            return record_malformed("events");
    events->count += record->count;
    return NULL;
}
