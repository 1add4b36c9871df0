#include "finalizer/call_tree.h"

struct error *call_tree_begin_file(struct call_tree *tree, size_t file, uint64_t size)
{
    tree->file = file;
    tree->file_frames.count = tree->file_nodes.count = 0;
    tree->skippable = MIB + 4 * size;
    for (uint32_t root = 0; root < NODE_ROOTS; root++)
        TRY(vector_push(&tree->file_nodes, root));
    return vector_resize(&tree->frames_by_address, tree->catalog->modules.count, 0);
}

static struct error *intern_frame(struct call_tree *tree, struct profile_frame frame,
                                  uint32_t *index)
{
    if (frame.module == tree->catalog->unknown)
        frame = (struct profile_frame){0, UINT64_MAX, frame.module};
    struct map *known = &tree->frames_by_address.items[frame.module];
    *index = map_get(known, frame.address);
    if (*index != NO_INDEX)
        return NULL;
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

/* The ids of a record's rows. */
struct row_ids {
    struct cursor listed;
    uint64_t id;
};

static struct row_ids row_ids_of(uint64_t first, struct bytes ids)
{
    return (struct row_ids){cursor_over(ids), ids.size ? 0 : first - 1};
}

/* Moves to the next row, and makes sure that `table` has a slot for it. */
static struct error *next_row(struct call_tree *tree, struct row_ids *ids, index_vector *table)
{
    ids->id += ids->listed.position ? zigzag_decode(cursor_varint(&ids->listed)) : 1;
    uint64_t skipped = subtract_or_zero(ids->id, table->count);
    if (ids->listed.failed || skipped > tree->skippable)
        return record_malformed("ids");
    tree->skippable -= skipped;
    if (ids->id == table->count)
        return vector_push(table, NO_INDEX);
    return ids->id < table->count ? NULL : vector_resize(table, ids->id + 1, 0xff);
}

static uint32_t look_up(const index_vector *table, uint64_t id)
{
    return id < table->count ? table->items[id] : NO_INDEX;
}

struct error *call_tree_add_frames(struct call_tree *tree, const struct raw_frames *frames)
{
    struct row_ids ids = row_ids_of(frames->first, frames->ids);
    struct cursor modules = cursor_over(frames->modules),
                  addresses = cursor_over(frames->addresses);
    struct cursor entries = cursor_over(frames->entries);
    for (uint64_t row = 0; row < frames->count; row++) {
        struct profile_frame frame = {.address = cursor_varint(&addresses)};
        uint64_t entry = cursor_varint(&entries);
        frame.function_start = entry ? frame.address - (entry - 1) : UINT64_MAX;
        frame.module = catalog_module_of(tree->catalog, tree->file, cursor_varint(&modules));
        if (modules.failed || addresses.failed || entries.failed)
            return record_malformed("frames");
        TRY(next_row(tree, &ids, &tree->file_frames));
        TRY(intern_frame(tree, frame, &tree->file_frames.items[ids.id]));
    }
    return NULL;
}

struct error *call_tree_add_nodes(struct call_tree *tree, const struct raw_nodes *nodes)
{
    struct row_ids ids = row_ids_of(nodes->first, nodes->ids);
    struct cursor parents = cursor_over(nodes->parents), frames = cursor_over(nodes->frames);
    for (uint64_t row = 0; row < nodes->count; row++) {
        uint64_t given = cursor_varint(&parents);
        uint32_t frame = look_up(&tree->file_frames, cursor_varint(&frames));
        TRY(next_row(tree, &ids, &tree->file_nodes));
        if (parents.failed || frames.failed || ids.id < NODE_ROOTS)
            return record_malformed("nodes");
        if (frame == NO_INDEX || tree->file_nodes.items[ids.id] != NO_INDEX)
            continue;
        uint32_t parent =
            look_up(&tree->file_nodes, given < NODE_ROOTS ? given : ids.id + 1 - given);
        TRY(intern_node(tree, parent == NO_INDEX ? NODE_TRUNCATED : parent, frame,
                        &tree->file_nodes.items[ids.id]));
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

void call_tree_deinit(struct call_tree *tree)
{
    vector_each (map, &tree->frames_by_address)
        map_deinit(map);
    vector_deinit(&tree->frames_by_address);
    map_deinit(&tree->nodes);
    vector_deinit(&tree->file_frames);
    vector_deinit(&tree->file_nodes);
}
