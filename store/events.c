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

/* Appends a column, whose value for each event is the expression. */
#define PUT_COLUMN(id, value)                                                                      \
    do {                                                                                           \
        uint8_t *end = room;                                                                       \
        for (const struct event *event = all; event < all + count; event++)                        \
            end = varint_put(end, value);                                                          \
        buffer_varint(&columns, id);                                                               \
        buffer_block(&columns, bytes_at(room, (size_t)(end - room)));                              \
    } while (0)

static inline uint64_t fold_time(uint64_t time, uint64_t *previous)
{
    uint64_t folded = zigzag_encode(time - *previous);
    *previous = time;
    return folded;
}

static inline uint64_t fold_node(uint64_t node, uint64_t *highest)
{
    uint64_t folded = node > *highest ? 2 * (node - *highest) + 1 : 2 * node;
    *highest = MAX(*highest, node);
    return folded;
}

void events_encode(struct buffer *out, uint64_t stream, uint64_t first, const event_vector *events)
{
    SCOPED(buffer_deinit) struct buffer columns = {0}, scratch = {0};
    const struct event *all = events->items;
    uint64_t count = events->count, time = 0, highest = 0;
    uint8_t *room = buffer_room(&scratch, count * LONGEST_VARINT);
    if (room && count) {
        PUT_COLUMN(COLUMN_TIME, fold_time(event->time / MICROSECOND, &time));
        PUT_COLUMN(COLUMN_THREAD, event->thread);
        PUT_COLUMN(COLUMN_NODE, fold_node(event->node, &highest));
        PUT_COLUMN(COLUMN_CPU, event->cpu);
        PUT_COLUMN(COLUMN_WEIGHT, event->weight);
        PUT_COLUMN(COLUMN_FLAGS, event->flags);
    }
    out->failed |= scratch.failed || columns.failed;
    record_encode(out, &raw_events_type,
                  &(struct raw_events){stream, first, count, MICROSECOND, buffer_bytes(&columns)});
}

/* Sets a member of each event to the expression, which sees the column's next varint as `value`. */
#define GET_COLUMN(id, member, expression)                                                         \
    do {                                                                                           \
        struct cursor column = columns[id];                                                        \
        for (struct event *event = added; column.position && event < added + count; event++) {     \
            uint64_t value = cursor_varint(&column);                                               \
            event->member = (__typeof__(event->member))(expression);                               \
        }                                                                                          \
        is_sound &= !column.failed;                                                                \
    } while (0)

static inline uint64_t unfold_node(uint64_t folded, uint64_t *highest)
{
    uint64_t node = folded / 2 + (folded & 1 ? *highest : 0);
    *highest = MAX(*highest, node);
    return node;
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
    uint64_t count = record->count, unit = record->time_unit, time = 0, highest = 0;
    if (count == 0)
        return NULL;
    TRY(vector_resize(events, events->count + count, 0));
    struct event *added = events->items + events->count - count;
    bool is_sound = true;
    GET_COLUMN(COLUMN_TIME, time, (time += zigzag_decode(value)) * unit);
    GET_COLUMN(COLUMN_THREAD, thread, value);
    GET_COLUMN(COLUMN_NODE, node, unfold_node(value, &highest));
    GET_COLUMN(COLUMN_CPU, cpu, value);
    GET_COLUMN(COLUMN_WEIGHT, weight, value);
    GET_COLUMN(COLUMN_FLAGS, flags, value);
    events->count -= is_sound ? 0 : count;
    return is_sound ? NULL : record_malformed("events");
}
