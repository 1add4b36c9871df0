#include "finalizer/call_tree.h"

#include "base/scope.h"

struct error *call_tree_init(struct call_tree *tree, struct profile *profile,
                             const struct catalog *catalog)
{
    *tree = (struct call_tree){profile, catalog};
    return vector_resize(&tree->frames_by_address, catalog->modules.count, 0);
}

struct error *call_tree_begin_file(struct call_tree *tree, size_t file, uint64_t size)
{
    tree->file_frames.count = tree->file_nodes.count = 0;
    tree->skippable = MIB + 4 * size;
    for (uint32_t root = 0; root < NODE_ROOTS; root++)
        TRY(vector_push(&tree->file_nodes, root));
    return catalog_modules_of(tree->catalog, file, &tree->file_modules);
}

static struct error *intern_frame(struct call_tree *tree, struct profile_frame frame,
                                  uint32_t *index)
{
    if (frame.module == tree->catalog->unknown)
        frame = (struct profile_frame){0, UINT64_MAX, frame.module};
    struct map *known = &tree->frames_by_address.items[frame.module];
    *index = map_get(known, frame.address);
    if (*index != NO_INDEX) {
        uint64_t *start = &tree->profile->frames.items[*index].function_start;
        *start = MIN(*start, frame.function_start);
        return NULL;
    }
    *index = (uint32_t)tree->profile->frames.count;
    return vector_push(&tree->profile->frames, frame) ?: map_put(known, frame.address, *index);
}

static struct error *intern_node(struct call_tree *tree, uint32_t parent, uint32_t frame,
                                 uint32_t *index)
{
    *index = map_get(&tree->nodes, map_pair(parent, frame));
    if (*index != NO_INDEX)
        return NULL;
    if (tree->profile->nodes.count >= NO_INDEX)
        return error_new("the result has more than four billion call paths");
    *index = (uint32_t)tree->profile->nodes.count;
    TRY(vector_push(&tree->profile->nodes,
                    (struct profile_node){.parent = parent, .frame = frame}));
    return map_put(&tree->nodes, map_pair(parent, frame), *index);
}

/* Makes sure that `table` has a slot for an id. */
static struct error *make_slot(struct call_tree *tree, index_vector *table, uint64_t id)
{
    uint64_t skipped = subtract_or_zero(id, table->count);
    if (skipped > tree->skippable)
        return record_malformed("ids");
    tree->skippable -= skipped;
    if (id == table->count)
        return vector_push(table, NO_INDEX);
    return id < table->count ? NULL : vector_resize(table, id + 1, 0xff);
}

static uint32_t look_up(const index_vector *table, uint64_t id)
{
    return id < table->count ? table->items[id] : NO_INDEX;
}

struct error *call_tree_add_frames(struct call_tree *tree, const struct raw_frames *frames)
{
    struct cursor ids = cursor_over(frames->ids), modules = cursor_over(frames->modules);
    struct cursor addresses = cursor_over(frames->addresses),
                  entries = cursor_over(frames->entries);
    struct profile_frame frame = {0};
    for (uint64_t row = 0, previous_module = 0; row < frames->count; row++) {
        uint64_t id = frames->first + cursor_varint(&ids), module = cursor_varint(&modules);
        uint64_t entry = cursor_varint(&entries);
        frame.address = (module == previous_module ? frame.address : 0) + cursor_varint(&addresses);
        if (ids.failed || modules.failed || addresses.failed || entries.failed)
            return record_malformed("frames");
        if (entry != ENTRY_SHARED)
            frame.function_start = entry ? frame.address - (entry - ENTRY_DISTANCES) : UINT64_MAX;
        if (row == 0 || module != previous_module)
            frame.module = map_get(&tree->file_modules, module);
        frame.module = frame.module == NO_INDEX ? tree->catalog->unknown : frame.module;
        previous_module = module;
        TRY(make_slot(tree, &tree->file_frames, id));
        TRY(intern_frame(tree, frame, &tree->file_frames.items[id]));
    }
    return NULL;
}

struct error *call_tree_add_nodes(struct call_tree *tree, const struct raw_nodes *nodes)
{
    struct cursor steps = cursor_over(nodes->steps), parents = cursor_over(nodes->parents);
    struct cursor frames = cursor_over(nodes->frames);
    for (uint64_t row = 0, id = nodes->first, highest_frame = 0; row < nodes->count; row++) {
        id += nodes->steps.size ? cursor_varint(&steps) : row > 0;
        uint64_t given = cursor_varint(&parents), frame_id = cursor_varint(&frames);
        frame_id = frame_id ? frame_id - 1 : highest_frame + 1;
        highest_frame = MAX(highest_frame, frame_id);
        if (steps.failed || parents.failed || frames.failed || id < NODE_ROOTS)
            return record_malformed("nodes");
        TRY(make_slot(tree, &tree->file_nodes, id));
        uint32_t frame = look_up(&tree->file_frames, frame_id);
        if (frame == NO_INDEX || tree->file_nodes.items[id] != NO_INDEX)
            continue;
        uint32_t parent = look_up(&tree->file_nodes, given < NODE_ROOTS ? given : id + 1 - given);
        TRY(intern_node(tree, parent == NO_INDEX ? NODE_TRUNCATED : parent, frame,
                        &tree->file_nodes.items[id]));
    }
    return NULL;
}

struct error *call_tree_translate(struct call_tree *tree, uint32_t *node)
{
    *node = look_up(&tree->file_nodes, *node);
    if (*node != NO_INDEX && *node >= NODE_ROOTS)
        return NULL;
    uint32_t frame;
    TRY(intern_frame(tree, (struct profile_frame){.module = tree->catalog->unknown}, &frame));
    return intern_node(tree, NODE_TRUNCATED, frame, node);
}

struct error *call_tree_absorb(struct call_tree *tree, const struct profile *other,
                               index_vector *nodes)
{
    SCOPED(vector_deinit) index_vector frames = {0};
    TRY(vector_resize(&frames, other->frames.count, 0));
    TRY(vector_resize(nodes, other->nodes.count, 0));
    for (size_t index = 0; index < frames.count; index++)
        TRY(intern_frame(tree, other->frames.items[index], &frames.items[index]));
    for (uint32_t index = 0; index < nodes->count; index++) {
        const struct profile_node *node = &other->nodes.items[index];
        uint32_t *ours = &nodes->items[index];
        *ours = index;
        if (index >= NODE_ROOTS)
            TRY(intern_node(tree, nodes->items[node->parent], *vector_at(&frames, node->frame),
                            ours));
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
            amount_add(&tree->profile->nodes.items[*ours].amounts[metric], node->amounts[metric]);
    }
    return NULL;
}

void call_tree_deinit(struct call_tree *tree)
{
    vector_each (map, &tree->frames_by_address)
        map_deinit(map);
    vector_deinit(&tree->frames_by_address);
    map_deinit(&tree->nodes);
    map_deinit(&tree->file_modules);
    vector_deinit(&tree->file_frames);
    vector_deinit(&tree->file_nodes);
}
