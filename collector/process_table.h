/* The target's live processes and threads, and the CPU time that the kernel accounts to them. */
#pragma once

#include "base/map.h"
#include "collector/address_space.h"
#include "store/raw_writer.h"

#define TASK_NAME_SIZE 16

struct thread {
    uint32_t id, tid;
    char name[TASK_NAME_SIZE];
};

struct cpu_time {
    uint64_t user, system;
};

struct process {
    uint32_t id, pid, parent_pid;
    uint64_t start;
    char name[TASK_NAME_SIZE];
    struct address_space space;
    VECTOR(struct thread) threads;
    struct map thread_by_tid;
    /* From an exec until a sample shows that the new program has started. */
    bool is_loading;

    /* The last reading from /proc, what was sampled since, and what was sampled in all. */
    struct cpu_time accounted, sampled_since, sampled;
    uint64_t start_ticks;
};

/* Set `writer` and `flags`, and zero the rest. Times count from the start of the run. */
struct process_table {
    struct raw_writer *writer;
    /* For every struct raw_process. */
    uint64_t flags;
    VECTOR(struct process *) live;
    struct map by_pid;
    /* How many there have been. The launched process has id 0. */
    uint32_t processes, threads;
    struct cpu_time ended;
};

void process_add_sample(struct process *process, uint64_t weight, bool in_kernel);

struct process *process_table_find(const struct process_table *table, uint32_t pid);
/* Ends any earlier process with that pid. The new one has no threads yet. */
MUST_CHECK struct error *process_table_add(struct process_table *table, uint32_t pid,
                                           uint32_t parent_pid, const char *name, uint64_t time,
                                           struct process **process);
/* Adds the thread if it is new, with that name. Valid until the process's threads change. */
MUST_CHECK struct error *process_table_thread(struct process_table *table, struct process *process,
                                              uint32_t tid, const char *name,
                                              struct thread **thread);
MUST_CHECK struct error *process_table_rename(struct process_table *table, struct process *process,
                                              uint32_t tid, const char *name);
/* Only the thread whose tid is the pid survives, with an empty address space. */
MUST_CHECK struct error *process_table_exec(struct process_table *table, struct process *process,
                                            const char *name);
/* Ends the process too with its last thread. */
MUST_CHECK struct error *process_table_exit(struct process_table *table, struct process *process,
                                            uint32_t tid);

/* Ends the processes that are gone although their exits were not observed. */
void process_table_drop_dead(struct process_table *table);
/* Reads and records the CPU time of every live process. Returns the total of all there have been.
 */
struct cpu_time process_table_account(struct process_table *table);
void process_table_deinit(struct process_table *table);
