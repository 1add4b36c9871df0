/* One row for each label: the time in it, and the time with it anywhere on the stack. */
#include "base/scope.h"
#include "report/query_table.h"
#include "report/query_walk.h"
#include "report/reports.h"

enum {
    ROWS_AS_TEXT = 30
};

struct hotspots {
    /* By label. */
    VECTOR(struct query_node) rows;
    index_vector times_on_stack;
};

static void hotspots_deinit(struct hotspots *hotspots)
{
    vector_deinit(&hotspots->rows);
    vector_deinit(&hotspots->times_on_stack);
}

static struct error *enter(void *context, const struct query_node *node,
                           size_t depth __attribute__((unused)),
                           bool *descend __attribute__((unused)))
{
    struct hotspots *hotspots = context;
    struct query_node *row = &hotspots->rows.items[node->label];
    row->label = node->label;
    amount_add(&row->self, node->self);
    /* Recursion counts once. */
    if (hotspots->times_on_stack.items[node->label]++ == 0)
        amount_add(&row->total, node->total);
    return NULL;
}

static void leave(void *context, const struct query_node *node)
{
    ((struct hotspots *)context)->times_on_stack.items[node->label]--;
}

static int compare_rows(const void *left_pointer, const void *right_pointer)
{
    const struct query_node *left = left_pointer, *right = right_pointer;
    return COMPARE(right->self.weight, left->self.weight)
               ?: COMPARE(right->total.weight, left->total.weight) ?: COMPARE(left->label, right->label);
}

/* Callers of the selected samples are rows too, unless a filter on their own key refuses them. */
static bool is_shown(const struct query *query, const struct query_node *row, double min_percent)
{
    const struct label *label = &query->labels.items[row->label];
    struct selection *selection = query->selection;
    for (size_t index = 0; index < selection->key_count; index++) {
        enum key key = selection->keys[index];
        if (!selection_accepts(selection, query->profile, key, label->values[key]))
            return false;
    }
    bool is_bare_root =
        label->values[KEY_MODULE] == TRUNCATED_VALUE && !selection_has_key(selection, KEY_FUNCTION);
    return !is_bare_root && percent_of(row->self.weight, query->total.weight) >= min_percent;
}

struct error *write_hotspots(const struct report_request *request, struct sink *sink)
{
    if (request->selection->key_count == 0) {
        selection_add_key(request->selection, KEY_FUNCTION);
        selection_add_key(request->selection, KEY_MODULE);
    }
    SCOPED(query_deinit) struct query query = {request->profile, request->selection};
    SCOPED(hotspots_deinit) struct hotspots hotspots = {0};
    SCOPED(table_deinit) struct table table = {0};
    TRY(query_run(&query));
    report_explain_empty(request, query.total.samples);
    TRY(vector_resize(&hotspots.rows, query.labels.count, 0));
    TRY(vector_resize(&hotspots.times_on_stack, query.labels.count, 0));
    TRY(query_walk(&query, (struct query_walker){enter, leave, &hotspots}));
    vector_sort(&hotspots.rows, compare_rows);
    TRY(query_add_columns(&query, &table, false));
    vector_each (row, &hotspots.rows)
        if (is_shown(&query, row, request->min_percent))
            TRY(query_add_cells(&query, &table, row));
    return report_finish(request, &table, ROWS_AS_TEXT, sink);
}
