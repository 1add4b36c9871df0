#include "collector/procfs.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/numbers.h"
#include "base/scope.h"

/* Positions in /proc/PID/stat, as proc(5) numbers them. */
enum {
    STATE = 3,
    PARENT,
    FLAGS = 9,
    USER = 14,
    SYSTEM,
    CHILDREN_USER,
    CHILDREN_SYSTEM,
    START = 22
};
enum {
    KERNEL_PF_EXITING = 4
};

bool procfs_is_ours(void)
{
    static _Atomic enum {
        UNTRIED,
        OURS,
        FOREIGN
    } verdict;
    if (verdict == UNTRIED) {
        char self[16] = "";
        bool is_ours = readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
                       strtol(self, NULL, 10) == getpid();
        verdict = is_ours ? OURS : FOREIGN;
    }
    return verdict == OURS;
}

bool procfs_status(uint32_t pid, struct process_status *status)
{
    if (!procfs_is_ours())
        return false;
    char text[1024];
    snprintf(text, sizeof(text), "/proc/%u/stat", pid);
    SCOPED(close_descriptor) int descriptor = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = descriptor < 0 ? -1 : read(descriptor, text, sizeof(text) - 1);
    text[MAX(size, 0)] = 0;
    /* The name may hold spaces and parentheses itself. */
    char *name = strchr(text, '('), *rest = strrchr(text, ')');
    if (!name || !rest || strlen(rest) < strlen(") S "))
        return false;
    snprintf(status->name, sizeof(status->name), "%.*s", (int)(rest - name - 1), name + 1);
    char state = rest[2];
    rest += strlen(") S");
    uint64_t fields[START + 1] = {0}, tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    for (int position = STATE + 1; position <= START; position++)
        fields[position] = strtoull(rest, &rest, 10);
    status->parent_pid = (uint32_t)fields[PARENT];
    status->is_ending = state == 'Z' || state == 'X' || (fields[FLAGS] & KERNEL_PF_EXITING);
    status->is_stopped = state == 'T';
    status->start_ticks = fields[START];
    status->user = fields[USER] * tick;
    status->system = fields[SYSTEM] * tick;
    status->children_user = fields[CHILDREN_USER] * tick;
    status->children_system = fields[CHILDREN_SYSTEM] * tick;
    return true;
}

/* "start-end rwxp offset device inode path" */
static bool parse_executable_mapping(char *line, struct mapping_report *report)
{
    const char *start = strsep(&line, "-"), *end = strsep(&line, " ");
    const char *permissions = strsep(&line, " "), *offset = strsep(&line, " ");
    strsep(&line, " ");
    if (!line || !strchr(permissions, 'x'))
        return false;
    *report = (struct mapping_report){strtoull(start, NULL, 16), strtoull(end, NULL, 16),
                                      strtoull(offset, NULL, 16), strtoull(line, &line, 10)};
    report->path = line + strspn(line, " ");
    return true;
}

struct error *procfs_maps(uint32_t pid, struct process_maps *maps)
{
    if (!procfs_is_ours())
        return error_new("/proc cannot be used");
    char path[32];
    snprintf(path, sizeof(path), "/proc/%u/maps", pid);
    TRY(file_read(path, GIB, &maps->text));
    char *lines = maps->text.size ? (char *)buffer_text(&maps->text) : NULL;
    struct mapping_report report;
    for (char *line; (line = strsep(&lines, "\n"));)
        if (parse_executable_mapping(line, &report))
            TRY(vector_push(&maps->reports, report));
    return NULL;
}

void process_maps_deinit(struct process_maps *maps)
{
    vector_deinit(&maps->reports);
    buffer_deinit(&maps->text);
}
