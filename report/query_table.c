#include "report/query_table.h"

struct error *query_add_columns(const struct query *query, struct table *table, bool is_tree)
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
    const struct column times[] = {
        {"self_seconds", "Self s", CELL_SECONDS, is_tree ? STYLE_HIDDEN : 0},
        {"self_percent", "Self", CELL_PERCENT, is_tree ? 0 : STYLE_BAR},
        {"total_seconds", "Total s", CELL_SECONDS},
        {"total_percent", "Total", CELL_PERCENT, is_tree ? STYLE_BAR : 0},
        {"samples", "Samples", CELL_NUMBER, STYLE_HIDDEN},
    };
    return table_add_columns(table, times, COUNT_OF(times));
}

struct error *query_add_cells(const struct query *query, struct table *table,
                              const struct query_node *node)
{
    const struct selection *selection = query->selection;
    for (size_t index = 0; index < selection->key_count; index++)
        TRY(key_add_cells(table, query->profile, selection->keys[index],
                          query->labels.items[node->label].values[selection->keys[index]]));
    const union cell times[] = {
        {.number = node->self.weight},
        {.percent = percent_of(node->self.weight, query->total.weight)},
        {.number = node->total.weight},
        {.percent = percent_of(node->total.weight, query->total.weight)},
        {.number = node->self.samples},
    };
    return table_add_cells(table, times, COUNT_OF(times));
}
