#include "report/query_table.h"

struct error *query_add_key_columns(const struct query *query, struct table *table, bool is_tree)
{
    const struct selection *selection = query->selection;
    bool has_tree_column = !is_tree;
    for (size_t index = 0; index < selection->key_count; index++) {
        enum key key = selection->keys[index];
        TRY(key_add_columns(table, key));
        if (!has_tree_column &&
            (key == KEY_FUNCTION ||
             (key_is_of_frame(key) && !selection_has_key(selection, KEY_FUNCTION)))) {
            vector_last(&table->columns)->style |= STYLE_TREE;
            has_tree_column = true;
        }
    }
    return NULL;
}

struct error *query_add_key_cells(const struct query *query, struct table *table, uint32_t label)
{
    const struct selection *selection = query->selection;
    struct label values = query_label(query, label);
    for (size_t index = 0; index < selection->key_count; index++)
        TRY(key_add_cells(table, query->profile, selection->keys[index],
                          values.values[selection->keys[index]]));
    return NULL;
}

struct error *query_add_columns(const struct query *query, struct table *table, bool is_tree)
{
    bool counts = query_counts_events(query);
    const struct column times[] = {
        {"self_seconds", "Self s", CELL_SECONDS, is_tree || counts ? STYLE_HIDDEN : 0},
        {"self_percent", "Self", CELL_PERCENT, is_tree ? 0 : STYLE_BAR},
        {"total_seconds", "Total s", CELL_SECONDS, counts ? STYLE_HIDDEN : 0},
        {"total_percent", "Total", CELL_PERCENT, is_tree ? STYLE_BAR : 0},
        {"samples", "Samples", CELL_NUMBER, STYLE_HIDDEN},
    };
    const struct column events[] = {
        {"self_events", "Self events", CELL_NUMBER, is_tree ? STYLE_HIDDEN : 0},
        {"total_events", "Total events", CELL_NUMBER},
    };
    TRY(query_add_key_columns(query, table, is_tree));
    TRY(table_add_columns(table, times, COUNT_OF(times)));
    return table_add_columns(table, events, counts ? COUNT_OF(events) : 0);
}

struct error *query_add_cells(const struct query *query, struct table *table,
                              const struct query_node *node)
{
    bool counts = query_counts_events(query);
    const union cell times[] = {
        {.number = counts ? CELL_UNKNOWN : node->self.weight},
        {.percent = percent_of(node->self.weight, query->total.weight)},
        {.number = counts ? CELL_UNKNOWN : node->total.weight},
        {.percent = percent_of(node->total.weight, query->total.weight)},
        {.number = node->self.samples},
    };
    const union cell events[] = {{.number = node->self.weight}, {.number = node->total.weight}};
    TRY(query_add_key_cells(query, table, node->label));
    TRY(table_add_cells(table, times, COUNT_OF(times)));
    return table_add_cells(table, events, counts ? COUNT_OF(events) : 0);
}
