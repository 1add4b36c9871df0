/* Each function's figures for a whole dataset, which pruning does not touch. */
#pragma once

#include "report/view/page.h"

/* A zeroed one is empty. */
struct function_rows {
    /* By the page's id of the function. */
    VECTOR(struct result_share) shares;
    struct amount total;
};

/* Adds the member "rows". */
MUST_CHECK struct error *function_rows_gather(struct function_rows *rows,
                                              const struct dataset *dataset);
/* Which functions, and whether the whole, changed by more than chance, as `diff` has it. */
MUST_CHECK struct error *function_rows_compare(struct page *page, const struct function_rows *first,
                                               const struct function_rows *second, json_t *verdict);
void function_rows_deinit(struct function_rows *rows);

static inline struct result_share function_rows_at(const struct function_rows *rows,
                                                   size_t function)
{
    return function < rows->shares.count ? rows->shares.items[function] : (struct result_share){0};
}
