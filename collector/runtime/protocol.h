/*
 * What the runtime in each process of the target and the collector agree on. A process connects
 * once, sends a greeting with a descriptor for shared memory, and keeps no descriptor open. After
 * that it only appends records there, so it never waits for the collector.
 */
#pragma once

#include <stdatomic.h>

#include "base/numbers.h"
#include "collector/unwind/machine.h"

#define RUNTIME_LIBRARY "libdefprof-runtime.so"
#define RUNTIME_LARGEST_STACK (8 * MIB)

/* The members of struct runtime_connection, in order, as hexadecimal numbers and commas. */
#define RUNTIME_CONNECTION_VARIABLE "DEFPROF_CONNECTION"
/* Tells a collector that the runtime in this process started it, and reads its standard output. */
#define RUNTIME_STARTER_VARIABLE "DEFPROF_STARTED_BY"

struct runtime_connection {
    /* Of the collector's local socket; 0 if there is no collector. */
    uint64_t address;
    /* The collector's user. */
    uint64_t owner;
    uint64_t secret, period, stack_size;
    /* A process that may read the target's memory; or 0. */
    uint64_t reader;
    /* The process that started the collector, whose exit waits a moment for the result; or 0. */
    uint64_t starter;
};

enum greeting_kind {
    GREETING_EXEC,
    GREETING_FORK,
    /* From the starter, without shared memory. The collector closes the connection when it is done.
     */
    GREETING_FAREWELL,
};

struct runtime_greeting {
    uint64_t secret, time;
    /* The pid is the one that the process sees, which differs in a namespace. */
    uint32_t kind, pid;
    /* Whether its shared memory ends with slots. */
    uint64_t has_slots;
    char name[16];
};

#define RUNTIME_SLOTS 256

/* A thread's stack as it entered a call that may block, for a collector that may not read it. */
struct runtime_slot {
    /* Odd while the thread is in the call. */
    _Atomic uint64_t sequence;
    uint64_t size;
    struct registers registers;
    uint8_t stack[16 * KIB - 2 * sizeof(uint64_t) - sizeof(struct registers)];
};

/*
 * Shared memory starts with this, and has two equal halves from RUNTIME_HALVES on. Writers fill one
 * half while the collector reads the other from its start, so only what is needed is ever resident.
 */
struct runtime_shared {
    /* The round, whose parity is the half in use, and below it 32 bits for the bytes taken. */
    _Atomic uint64_t state;
    _Atomic uint64_t lost_samples;
    /* How many of each have been begun. A child that is known to have ended is taken off again. */
    _Atomic uint32_t snapshots, forks;
    _Atomic uint32_t lacks_timers;
    /* The thread that has each slot, or 0. */
    _Atomic uint32_t slot_owners[RUNTIME_SLOTS];
    /* From the collector. */
    _Atomic uint32_t is_paused, is_stopped;
    /* There is new code, and the collector may not read /proc to see what it is. */
    _Atomic uint32_t wants_snapshot;
};

/* It is a whole page on every processor. */
#define RUNTIME_HALVES (64 * KIB)
#define RUNTIME_LARGEST_HALF (32 * MIB)

enum runtime_record_kind {
    /* A struct runtime_sample and the stack. The argument is the number of periods. */
    RUNTIME_SAMPLE,
    /* The same argument alone, while collection is paused. */
    RUNTIME_SKIPPED,
    /* The executable lines of /proc/self/maps. The argument counts these from 1. */
    RUNTIME_SNAPSHOT,
    /* The argument is the thread that made it. */
    RUNTIME_THREAD,
    RUNTIME_THREAD_EXIT,
    RUNTIME_THREAD_NAME,
    /* The name of a program that the process in the argument is starting; empty if that failed. */
    RUNTIME_EXEC,
    /* A struct rusage, as the process ends. */
    RUNTIME_USAGE,
    /* A number: for how long the thread has been blocked in all, as it ends. */
    RUNTIME_WAITED,
};

struct runtime_record {
    /* Written last; see runtime_stamp. */
    _Atomic uint64_t stamp;
    uint64_t time;
    /* Of what follows, without the padding to 8 bytes. */
    uint32_t size;
    uint32_t kind, tid, argument;
};

struct runtime_sample {
    struct registers registers;
    uint64_t cpu;
    /* See struct stack_copy. */
    uint64_t gap;
};

static inline uint64_t runtime_record_span(uint64_t size)
{
    return sizeof(struct runtime_record) + roundup(size, 8);
}

/* Tells a finished record from whatever earlier rounds left in its place. */
static inline uint64_t runtime_stamp(uint32_t round)
{
    return 0xd5f1a3c79e2b4687 ^ round;
}
