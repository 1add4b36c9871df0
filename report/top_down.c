/* The call tree from its roots, each row after its caller's. */
#include "base/message.h"
#include "base/scope.h"
#include "base/text.h"
#include "report/fit.h"
#include "report/query_table.h"
#include "report/query_walk.h"
#include "report/reports.h"

#define MIN_PERCENT_AS_TEXT 1.0

struct top_down {
    const struct query *query;
    struct table *table;
    double min_percent;
    size_t pruned;
};

static struct error *enter(void *context, const struct query_node *node, size_t depth,
                           bool *descend)
{
    struct top_down *tree = context;
    *descend = percent_of(node->total.weight, tree->query->total.weight) >= tree->min_percent;
    tree->pruned += !*descend;
    if (!*descend)
        return NULL;
    TRY(table_add_cells(tree->table, &(union cell){.number = depth}, 1));
    return query_add_cells(tree->query, tree->table, node);
}

struct error *write_top_down(const struct report_request *request, struct sink *sink)
{
    struct report_request unsorted = *request;
    const char *sort = TAKE(unsorted.sort);
    if (sort && !text_starts_with(sort, "total"))
        return error_usage("top-down is always in the order of the tree, by total time; -sort %s "
                           "works with hotspots",
                           sort);
    if (!selection_has_frame_key(request->selection)) {
        selection_add_key(request->selection, KEY_FUNCTION);
        selection_add_key(request->selection, KEY_MODULE);
    }
    SCOPED(query_deinit) struct query query = {request->profile, request->selection};
    SCOPED(table_deinit) struct table table = {0};
    struct top_down tree = {&query, &table, request->min_percent};
    bool is_text = request->format == FORMAT_TEXT;
    if (is_text && tree.min_percent < 0)
        tree.min_percent = MIN_PERCENT_AS_TEXT;
    TRY(query_run(&query));
    report_explain_empty(request, query.total.samples);
    TRY(table_add_columns(&table, &(struct column){"depth", "", CELL_NUMBER, STYLE_HIDDEN}, 1));
    TRY(query_add_columns(&query, &table, true));
    TRY(query_walk(&query, (struct query_walker){enter, &tree}));
    TRY(report_finish(&unsorted, &table, 0, sink));

    SCOPED(buffer_deinit) struct buffer note = {0};
    if (is_text && tree.pruned)
        fit_paragraph(
            &sink->pending,
            buffer_format(&note, "(%zu branches below %g%% are left out; -min-percent 0 shows all)",
                          tree.pruned, tree.min_percent),
            0, terminal_width(sink->descriptor));
    return NULL;
}
