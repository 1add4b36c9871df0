/* Appending to shared memory, without a lock. */
#include <sys/syscall.h>

#include "base/clock.h"
#include "collector/runtime/runtime.h"

sigset_t signals_block_all(void)
{
    sigset_t all, before = {0};
    sigfillset(&all);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, _NSIG / 8);
    return before;
}

void signals_set_mask(const sigset_t *mask)
{
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, mask, NULL, _NSIG / 8);
}

struct reservation record_reserve(enum runtime_record_kind kind, uint32_t argument, size_t size)
{
    struct runtime_shared *shared = session.shared;
    session.writers++;
    /* Samples leave room for the rest, whose loss would be worse, and large ones for small ones. */
    size_t eighths = kind != RUNTIME_SAMPLE ? 8 : size > 2 * RUNTIME_SHORT_STACK ? 6 : 7;
    uint64_t limit = session.usable / 8 * eighths, span = runtime_record_span(size),
             state = shared->state;
    do {
        if ((uint32_t)state + span > limit) {
            session.writers--;
            return (struct reservation){0};
        }
    } while (!atomic_compare_exchange_weak(&shared->state, &state, state + span));
    uint32_t round = (uint32_t)(state >> 32);
    struct runtime_record *record =
        (void *)((char *)shared + RUNTIME_HALVES + round % 2 * session.half_size + (uint32_t)state);
    record->time = clock_now();
    record->size = (uint32_t)size;
    record->kind = kind;
    record->tid = sampling_tid();
    record->argument = argument;
    return (struct reservation){record, round};
}

void record_commit(struct reservation reservation)
{
    atomic_store_explicit(&reservation.record->stamp, runtime_stamp(reservation.round),
                          memory_order_release);
    session.writers--;
}

void record_write(enum runtime_record_kind kind, uint32_t argument, struct bytes contents)
{
    if (!session.shared)
        return;
    sigset_t mask = signals_block_all();
    struct reservation reservation = record_reserve(kind, argument, contents.size);
    if (reservation.record) {
        if (contents.size)
            memcpy(reservation.record + 1, contents.data, contents.size);
        record_commit(reservation);
    }
    signals_set_mask(&mask);
}
