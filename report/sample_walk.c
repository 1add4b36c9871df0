#include "report/sample_walk.h"

#include <errno.h>

#include "base/scope.h"
#include "store/sample_blocks.h"

static struct origin origin_of(const struct profile *profile, const struct event *sample)
{
    return (struct origin){profile->threads.items[sample->thread].process, sample->thread,
                           sample->cpu};
}

static struct error *visit_block(struct label_tree *tree, const event_vector *samples,
                                 struct sample_visitor visitor)
{
    struct selection *selection = tree->selection;
    uint64_t source = UINT64_MAX;
    bool is_accepted = false;
    vector_each (sample, samples) {
        if (map_pair(sample->thread, sample->cpu) != source)
            is_accepted = selection_accepts_origin(selection, tree->profile,
                                                   origin_of(tree->profile, sample));
        source = map_pair(sample->thread, sample->cpu);
        uint32_t leaf = LEAF_REFUSED;
        if (is_accepted && selection_clip(selection, sample))
            TRY(label_tree_find(tree, sample->node, &leaf));
        if (leaf != LEAF_REFUSED)
            TRY(visitor.visit(visitor.state, sample, leaf));
    }
    return NULL;
}

static struct error *read_blocks(struct label_tree *tree, struct sample_visitor visitor)
{
    SCOPED(block_reader_deinit) struct block_reader reader = {tree->profile};
    vector_each (block, &tree->profile->blocks) {
        if (block->kind != BLOCK_SAMPLES ||
            !selection_wants_block(tree->selection, tree->profile, block))
            continue;
        TRY(block_read(&reader, block));
        if (visitor.visit)
            TRY(visit_block(tree, &reader.samples, visitor));
    }
    return NULL;
}

struct error *sample_walk(struct label_tree *tree, struct sample_visitor visitor)
{
    TRY(selection_check(tree->selection, tree->profile));
    if (visitor.writes)
        TRY(read_blocks(tree, (struct sample_visitor){0}));
    struct error *error = read_blocks(tree, visitor);
    if (error && error->number == ECANCELED)
        error_clear(&error);
    return error;
}

struct label sample_label(const struct label_tree *tree, const struct event *sample, uint32_t leaf)
{
    struct label label = label_at(&tree->labels, tree->nodes.items[leaf].label);
    for (size_t index = 0; index < tree->selection->key_count; index++) {
        enum key key = tree->selection->keys[index];
        if (key_is_of_sample(key))
            label.values[key] = key_of_sample(tree->profile, key, origin_of(tree->profile, sample));
    }
    return label;
}
