/*
 * Prints the five hottest functions of a finalized result.
 *
 *     cc hottest.c -o hottest $(pkg-config --cflags --libs libdefprof)
 */
#include <defprof/result.h>
#include <stdio.h>
#include <string.h>

static size_t find_column(const struct defprof_table *table, const char *name)
{
    size_t column = 0;
    while (column < defprof_table_count_columns(table) &&
           strcmp(defprof_table_get_column_name(table, column), name) != 0)
        column++;
    return column;
}

static void print_table(const struct defprof_table *table)
{
    size_t function = find_column(table, "function");
    size_t seconds = find_column(table, "self_seconds");
    for (size_t index = 0; defprof_table_get_warning(table, index); index++)
        fprintf(stderr, "warning: %s\n", defprof_table_get_warning(table, index));
    for (size_t row = 0; row < defprof_table_count_rows(table); row++)
        printf("%8.3f s  %s\n", defprof_table_get_number(table, row, seconds),
               defprof_table_get_text(table, row, function));
}

int main(int count, char **arguments)
{
    struct defprof_report_options options = {
        .size = sizeof(options), .group_by = "function", .limit = 5};
    struct defprof_result *result = NULL;
    struct defprof_table *table = NULL;
    struct defprof_error *error = defprof_result_open(count > 1 ? arguments[1] : NULL, &result);
    if (!error)
        error = defprof_report("hotspots", &result, 1, &options, &table);

    int status = error ? 1 : 0;
    if (error)
        fprintf(stderr, "error: %s\n", defprof_error_get_message(error));
    else
        print_table(table);
    defprof_error_free(error);
    defprof_table_free(table);
    defprof_result_free(result);
    return status;
}
