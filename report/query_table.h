/* The columns that all reports of time share. */
#pragma once

#include "report/query.h"

/* The columns and cells of the group-by keys, and then of the times. */
MUST_CHECK struct error *query_add_columns(const struct query *query, struct table *table,
                                           bool is_tree);
MUST_CHECK struct error *query_add_cells(const struct query *query, struct table *table,
                                         const struct query_node *node);

/* The same for the keys alone, where a report has figures of its own. */
MUST_CHECK struct error *query_add_key_columns(const struct query *query, struct table *table,
                                               bool is_tree);
MUST_CHECK struct error *query_add_key_cells(const struct query *query, struct table *table,
                                             uint32_t label);
