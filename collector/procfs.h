/* What /proc says about a process. Each call fails once the process is gone. */
#pragma once

#include "collector/observation.h"

/* Whether its pids mean what ours do. If not, nothing below reads it. */
bool procfs_is_ours(void);

struct process_status {
    char name[16];
    uint32_t parent_pid;
    /* A zombie, or about to be one. */
    bool is_ending;
    bool is_stopped;
    /* Tells a process from an earlier one with the same pid. */
    uint64_t start_ticks;
    /* Its own CPU time, and that of the children it has waited for. */
    uint64_t user, system, children_user, children_system;
};

bool procfs_status(uint32_t pid, struct process_status *status);

/* A zeroed one is empty. The reports' paths point into `text`. */
struct process_maps {
    VECTOR(struct mapping_report) reports;
    struct buffer text;
};

/* The executable mappings, in order of address. */
MUST_CHECK struct error *procfs_maps(uint32_t pid, struct process_maps *maps);
void process_maps_deinit(struct process_maps *maps);
