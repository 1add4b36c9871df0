#include "report/query.h"

#include "base/scope.h"
#include "report/blocking_call.h"
#include "store/sample_blocks.h"

/* The samples that share the values of the keys of samples, such as one thread's. */
struct context {
    struct label label;
    /* From the profile's nodes to the query's. */
    struct map nodes;
};

struct builder {
    struct query *query;
    struct pool context_ids, label_ids;
    VECTOR(struct context) contexts;
    /* From (context, frame) to a position in `chain`, and from (parent, label) to node. */
    struct map chain_starts, nodes;
    /* For each frame: 0 if not known yet, or 1 more than whether the filters accept it. */
    VECTOR(uint8_t) frame_verdicts;
    index_vector path, chain;
    bool merges_neighbours;
};

static void builder_deinit(struct builder *builder)
{
    vector_each (context, &builder->contexts)
        map_deinit(&context->nodes);
    vector_deinit(&builder->contexts);
    pool_deinit(&builder->context_ids);
    pool_deinit(&builder->label_ids);
    map_deinit(&builder->chain_starts);
    map_deinit(&builder->nodes);
    vector_deinit(&builder->frame_verdicts);
    vector_deinit(&builder->path);
    vector_deinit(&builder->chain);
}

static const struct place *shown_leaf(const struct query *query, const struct profile_frame *frame)
{
    const struct place *place = &query->profile->places.items[frame->place];
    while (!query->selection->expands_inlines && place->caller != NO_INDEX)
        place = &query->profile->places.items[place->caller];
    return place;
}

/* Filters on the keys of frames look at where the sample was taken: its innermost frame. */
static bool accepts_node(struct builder *builder, uint32_t node)
{
    const struct query *query = builder->query;
    uint32_t index = query->profile->nodes.items[node].frame;
    uint8_t *verdict = &builder->frame_verdicts.items[index];
    if (!*verdict) {
        const struct profile_frame *frame = &query->profile->frames.items[index];
        bool accepted = true;
        for (enum key key = 0; key_is_of_frame(key) && accepted; key++)
            accepted = selection_accepts(
                query->selection, query->profile, key,
                key_of_place(query->profile, key, frame, shown_leaf(query, frame)));
        *verdict = 1 + accepted;
    }
    return *verdict > 1;
}

static struct error *find_label(struct builder *builder, const struct context *context,
                                const struct profile_frame *frame, const struct place *place,
                                uint32_t *id)
{
    struct query *query = builder->query;
    struct label label = context->label;
    for (size_t index = 0; index < query->selection->key_count; index++) {
        enum key key = query->selection->keys[index];
        if (key_is_of_frame(key))
            label.values[key] = key_of_place(query->profile, key, frame, place);
    }
    TRY(pool_intern(&builder->label_ids, bytes_at(&label, sizeof(label)), id));
    return *id == query->labels.count ? vector_push(&query->labels, label) : NULL;
}

/* Moves *node to its child with that label. */
static struct error *descend(struct builder *builder, uint32_t label, uint32_t *node)
{
    struct query *query = builder->query;
    uint32_t parent = *node;
    if (builder->merges_neighbours && parent != NO_INDEX &&
        query->nodes.items[parent].label == label)
        return NULL;
    *node = map_get(&builder->nodes, map_pair(parent, label));
    if (*node != NO_INDEX)
        return NULL;
    *node = (uint32_t)query->nodes.count;
    TRY(vector_push(&query->nodes, (struct query_node){parent, label}));
    return map_put(&builder->nodes, map_pair(parent, label), *node);
}

/* The labels of a frame's places, outermost first, stand in `chain` and end with NO_INDEX. */
static struct error *find_chain(struct builder *builder, uint32_t context, uint32_t index,
                                uint32_t *start)
{
    const struct profile *profile = builder->query->profile;
    *start = map_get(&builder->chain_starts, map_pair(context, index));
    if (*start != NO_INDEX)
        return NULL;
    const struct profile_frame *frame = &profile->frames.items[index];
    *start = (uint32_t)builder->chain.count;
    for (const struct place *place = shown_leaf(builder->query, frame);;
         place = &profile->places.items[place->caller]) {
        uint32_t label;
        TRY(find_label(builder, &builder->contexts.items[context], frame, place, &label));
        TRY(vector_push(&builder->chain, label));
        if (place->caller == NO_INDEX)
            break;
    }
    for (uint32_t *low = builder->chain.items + *start, *high = vector_last(&builder->chain);
         low < high; low++, high--) {
        uint32_t swapped = *low;
        *low = *high;
        *high = swapped;
    }
    TRY(vector_push(&builder->chain, NO_INDEX));
    return map_put(&builder->chain_starts, map_pair(context, index), *start);
}

/* From a node of the profile to the query's, making those on its path that are new. */
static struct error *find_node(struct builder *builder, uint32_t context_id, uint32_t *node)
{
    const struct profile *profile = builder->query->profile;
    struct context *context = &builder->contexts.items[context_id];
    uint32_t source = *node;
    builder->path.count = 0;
    for (*node = NO_INDEX; source >= NODE_ROOTS; source = profile->nodes.items[source].parent) {
        *node = map_get(&context->nodes, source);
        if (*node != NO_INDEX)
            break;
        TRY(vector_push(&builder->path, source));
    }
    uint32_t label, position;
    if (source == NODE_TRUNCATED)
        TRY(find_label(builder, context, NULL, NULL, &label) ?: descend(builder, label, node));
    while (builder->path.count) {
        source = builder->path.items[--builder->path.count];
        TRY(find_chain(builder, context_id, profile->nodes.items[source].frame, &position));
        for (; builder->chain.items[position] != NO_INDEX; position++)
            TRY(descend(builder, builder->chain.items[position], node));
        TRY(map_put(&context->nodes, source, *node));
    }
    return NULL;
}

static struct error *find_context(struct builder *builder, struct label label, uint32_t *id)
{
    TRY(pool_intern(&builder->context_ids, bytes_at(&label, sizeof(label)), id));
    return *id == builder->contexts.count ? vector_push(&builder->contexts, (struct context){label})
                                          : NULL;
}

static struct error *add(struct builder *builder, uint32_t context, uint32_t node,
                         struct amount amount)
{
    const struct query *query = builder->query;
    if (query->selection->ends_at_call) {
        struct label label = builder->contexts.items[context].label;
        label.values[KEY_CALL] = blocking_call_split(query->profile, &node);
        if (!selection_accepts(query->selection, query->profile, KEY_CALL, label.values[KEY_CALL]))
            return NULL;
        if (selection_has_key(query->selection, KEY_CALL))
            TRY(find_context(builder, label, &context));
    }
    if (!accepts_node(builder, node))
        return NULL;
    TRY(find_node(builder, context, &node));
    amount_add(&builder->query->nodes.items[node].self, amount);
    return NULL;
}

/* NO_INDEX if the filters refuse such a sample. */
static struct error *context_of(struct builder *builder, const struct event *sample, uint32_t *id)
{
    const struct query *query = builder->query;
    struct label label = {0};
    *id = NO_INDEX;
    for (enum key key = KEY_PROCESS; key < KEY_CALL; key++) {
        uint32_t value = key_of_sample(query->profile, key, sample->thread, sample->cpu);
        if (!selection_accepts(query->selection, query->profile, key, value))
            return NULL;
        label.values[key] = selection_has_key(query->selection, key) ? value : 0;
    }
    return find_context(builder, label, id);
}

static struct error *add_samples(struct builder *builder)
{
    const struct selection *selection = builder->query->selection;
    const struct profile *profile = builder->query->profile;
    SCOPED(vector_deinit) event_vector samples = {0};
    uint64_t source = UINT64_MAX;
    uint32_t context = NO_INDEX;
    vector_each (block, &profile->blocks) {
        if (block->metric != selection->metric || block->last_time < selection->from ||
            block->first_time >= selection->to)
            continue;
        TRY(block_read(profile, block, &samples));
        vector_each (sample, &samples) {
            if (map_pair(sample->thread, sample->cpu) != source)
                TRY(context_of(builder, sample, &context));
            source = map_pair(sample->thread, sample->cpu);
            if (context != NO_INDEX && sample->time >= selection->from &&
                sample->time < selection->to)
                TRY(add(builder, context, sample->node, (struct amount){sample->weight, 1}));
        }
    }
    return NULL;
}

static struct error *add_totals(struct builder *builder)
{
    const struct profile *profile = builder->query->profile;
    uint32_t context;
    TRY(find_context(builder, (struct label){0}, &context));
    for (uint32_t index = NODE_ROOTS; index < profile->nodes.count; index++) {
        struct amount amount =
            profile->nodes.items[index].amounts[builder->query->selection->metric];
        if (amount.samples)
            TRY(add(builder, context, index, amount));
    }
    return NULL;
}

static bool needs_samples(const struct selection *selection)
{
    for (enum key key = KEY_PROCESS; key < KEY_CALL; key++)
        if (selection_has_key(selection, key) || selection_filters(selection, key))
            return true;
    return selection_has_time_filter(selection);
}

static struct error *check_selection(const struct query *query)
{
    const struct selection *selection = query->selection;
    if (!selection->ends_at_call &&
        (selection_has_key(selection, KEY_CALL) || selection_filters(selection, KEY_CALL)))
        return error_usage("the key 'call' belongs to 'defprof report waits'");
    if (selection->metric == METRIC_WAITED &&
        !(query->profile->totals.coverage.traits & COVERAGE_HAS_WAITS))
        return error_new("this result has no waits; collect with -off-cpu to record them");
    return NULL;
}

struct error *query_run(struct query *query)
{
    TRY(check_selection(query));
    SCOPED(builder_deinit)
    struct builder builder = {query, .merges_neighbours =
                                         !selection_has_key(query->selection, KEY_FUNCTION)};
    TRY(vector_resize(&builder.frame_verdicts, query->profile->frames.count, 0));
    TRY(needs_samples(query->selection) ? add_samples(&builder) : add_totals(&builder));
    for (size_t index = query->nodes.count; index-- > 0;) {
        struct query_node *node = &query->nodes.items[index];
        amount_add(&node->total, node->self);
        amount_add(node->parent == NO_INDEX ? &query->total
                                            : &query->nodes.items[node->parent].total,
                   node->total);
    }
    return NULL;
}

void query_deinit(struct query *query)
{
    vector_deinit(&query->labels);
    vector_deinit(&query->nodes);
}
