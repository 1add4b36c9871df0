#include "collector/observation.h"

#include "base/numbers.h"
#include "base/text.h"

bool mapping_report_has_file(const struct mapping_report *report)
{
    const char *path = report->path;
    return path[0] == '/' && path[1] != '/' && !text_starts_with(path, "/dev/zero") &&
           !text_starts_with(path, "/anon_hugepage") && !text_starts_with(path, "/SYSV");
}

struct extent batch_keep(struct batch *batch, struct bytes bytes)
{
    struct extent extent = {(uint32_t)batch->data.size, (uint32_t)bytes.size};
    buffer_append(&batch->data, bytes);
    return extent;
}

struct error *batch_add(struct batch *batch, struct observation observation)
{
    observation.sequence = batch->additions++;
    return buffer_status(&batch->data) ?: vector_push(&batch->observations, observation);
}

struct error *batch_add_with_text(struct batch *batch, struct observation observation,
                                  const char *text)
{
    observation.contents = batch_keep(batch, bytes_at(text, strlen(text) + 1));
    return batch_add(batch, observation);
}

struct error *batch_add_mapping(struct batch *batch, uint32_t pid, uint64_t time, uint64_t seen,
                                const struct mapping_report *report)
{
    return batch_add_with_text(
        batch,
        (struct observation){
            time, .kind = OBSERVED_MAPPING, .pid = pid, .tid = pid,
            .mapping = {report->start, report->end, report->offset, report->inode, seen}},
        report->path);
}

static int compare_observations(const void *left_pointer, const void *right_pointer)
{
    const struct observation *left = left_pointer, *right = right_pointer;
    return COMPARE(left->time, right->time) ?: COMPARE(left->sequence, right->sequence);
}

void batch_settle(struct batch *batch, size_t first)
{
    struct observation *all = batch->observations.items;
    size_t kept = first;
    bool is_sorted = true;
    for (size_t index = first; index < batch->observations.count; index++) {
        if (all[index].kind == OBSERVED_NOTHING)
            continue;
        is_sorted &= kept == first || compare_observations(&all[kept - 1], &all[index]) <= 0;
        all[kept++] = all[index];
    }
    batch->observations.count = kept;
    if (!is_sorted)
        qsort(all + first, kept - first, sizeof(*all), compare_observations);
}
