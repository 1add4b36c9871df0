#include "collector/timer/shared_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/scope.h"

struct error *shared_reader_init(struct shared_reader *reader, int memory, bool has_slots)
{
    struct stat status;
    int seals = fcntl(memory, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(memory, &status) != 0)
        return error_new("its shared memory is not sealed");
    size_t slots_size = has_slots ? RUNTIME_SLOTS * sizeof(struct runtime_slot) : 0;
    size_t half_size = subtract_or_zero((uint64_t)status.st_size, RUNTIME_HALVES + slots_size) / 2;
    if (!half_size || half_size > RUNTIME_LARGEST_HALF || half_size % 8)
        return error_new("its shared memory has a wrong size");
    void *shared = mmap(NULL, RUNTIME_HALVES + 2 * half_size + slots_size, PROT_READ | PROT_WRITE,
                        MAP_SHARED, memory, 0);
    if (shared == MAP_FAILED)
        return error_system(errno, "cannot map its shared memory");
    *reader = (struct shared_reader){shared, half_size, slots_size};
    return NULL;
}

/* False at a record that is not finished. Nonsense costs the rest of the half. */
static bool copy_record(struct shared_reader *reader)
{
    const struct runtime_record *record =
        (const void *)((const char *)reader->shared + RUNTIME_HALVES +
                       reader->round % 2 * reader->half_size + reader->position);
    size_t left = reader->limit - reader->position;
    reader->position = reader->limit;
    if (left < sizeof(*record))
        return true;
    if (atomic_load_explicit(&record->stamp, memory_order_acquire) !=
        runtime_stamp(reader->round)) {
        reader->position -= left;
        return false;
    }
    struct runtime_record header;
    memcpy(&header, record, sizeof(header));
    uint64_t span = runtime_record_span(header.size);
    if (span > left)
        return true;
    buffer_append(&reader->records, bytes_at(&header, sizeof(header)));
    buffer_append(&reader->records, bytes_at(record + 1, header.size));
    reader->position -= left - span;
    return true;
}

void shared_reader_fetch(struct shared_reader *reader, bool is_gone)
{
    for (bool is_current = false; !is_current;) {
        is_current = reader->limit == 0;
        if (is_current) {
            if ((uint32_t)reader->shared->state == 0)
                return;
            uint64_t state =
                atomic_exchange(&reader->shared->state, (uint64_t)(reader->round + 1) << 32);
            reader->limit = MIN((uint32_t)state, reader->half_size);
        }
        while (reader->position < reader->limit && copy_record(reader))
            continue;
        if (reader->position < reader->limit && !is_gone)
            return;
        reader->position = reader->limit = 0;
        reader->round++;
    }
}

bool shared_reader_copy_slot(const struct shared_reader *reader, uint32_t tid,
                             struct runtime_slot *copy)
{
    const struct runtime_slot *slots =
        (const void *)((const char *)reader->shared + RUNTIME_HALVES + 2 * reader->half_size);
    for (size_t index = 0; index < reader->slots_size / sizeof(*slots); index++) {
        if (reader->shared->slot_owners[index] != tid)
            continue;
        uint64_t sequence = slots[index].sequence;
        copy->size = *(const volatile uint64_t *)&slots[index].size;
        copy->size = MIN(copy->size, sizeof(copy->stack));
        copy->registers = slots[index].registers;
        memcpy(copy->stack, slots[index].stack, copy->size);
        atomic_thread_fence(memory_order_acquire);
        return sequence % 2 && slots[index].sequence == sequence;
    }
    return false;
}

void shared_reader_deinit(struct shared_reader *reader)
{
    if (reader->shared)
        munmap(reader->shared, RUNTIME_HALVES + 2 * reader->half_size + reader->slots_size);
    buffer_deinit(&reader->records);
    *reader = (struct shared_reader){0};
}

bool timer_record_next(struct cursor *cursor, struct timer_record *record)
{
    struct runtime_record header;
    struct bytes bytes = cursor_bytes(cursor, sizeof(header));
    if (!bytes.data)
        return false;
    memcpy(&header, bytes.data, sizeof(header));
    *record = (struct timer_record){header.time, header.kind, header.tid, header.argument,
                                    cursor_bytes(cursor, header.size)};
    return !cursor->failed;
}
