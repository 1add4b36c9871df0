#include "tests/unit/unit.h"

#include <stdio.h>

#include "base/cursor.h"
#include "base/parallel.h"
#include "base/path.h"
#include "base/pool.h"
#include "base/text.h"

TEST(map_agrees_with_an_array)
{
    enum {
        KEYS = 300
    };
    SCOPED(map_deinit) struct map map = {0};
    uint32_t model[KEYS];
    memset(model, 0xff, sizeof(model));
    for (uint32_t step = 0; step < 50000; step++) {
        uint64_t key = random_below(KEYS), probe = random_below(KEYS);
        model[key] = random_below(2) ? step : NO_INDEX;
        if (model[key] == NO_INDEX)
            map_remove(&map, key << 40);
        else
            must(map_put(&map, key << 40, step));
        assert_int_equal(map_get(&map, probe << 40), model[probe]);
    }
}

TEST(pool_gives_equal_strings_one_id)
{
    SCOPED(pool_deinit) struct pool pool = {0};
    char text[16];
    must(pool_append(&pool, bytes_of_text("0")));
    for (uint32_t number = 0; number < 2000; number++) {
        uint32_t id;
        snprintf(text, sizeof(text), "%u", number % 1000);
        must(pool_intern_text(&pool, text, &id));
        assert_int_equal(id, number % 1000);
        assert_string_equal(pool_text(&pool, id), text);
    }
}

TEST(sorting_keeps_each_number_once)
{
    SCOPED(vector_deinit) number_vector numbers = {0};
    for (uint64_t index = 0; index < 5000; index++)
        must(vector_push(&numbers, index * 7919 % 1000 * 0x100010001));
    numbers_sort_unique(&numbers);
    assert_int_equal(numbers.count, 1000);
    for (uint64_t index = 0; index < numbers.count; index++)
        assert_int_equal(numbers.items[index], index * 0x100010001);
}

TEST(varints_survive_and_cut_ones_fail)
{
    for (int round = 0; round < 2000; round++) {
        SCOPED(buffer_deinit) struct buffer buffer = {0};
        uint64_t value = random_below(UINT64_MAX) >> random_below(64);
        buffer_varint(&buffer, value);
        struct cursor whole = cursor_over(buffer_bytes(&buffer));
        struct cursor cut = cursor_over(bytes_at(buffer.data, buffer.size - 1));
        assert_int_equal(cursor_varint(&whole), value);
        assert_int_equal(whole.left + whole.failed, 0);
        assert_int_equal(cursor_varint(&cut), 0);
        assert_true(cut.failed);
        assert_int_equal(zigzag_decode(zigzag_encode(0 - value)), 0 - value);
    }
}

TEST(control_characters_and_bad_bytes_are_escaped)
{
    SCOPED(buffer_deinit) struct buffer out = {0};
    text_append_printable(&out,
                          bytes_of_text("a long plain start é\033[2J\x7f\xff\xc2\x9b\xc0\xaf."));
    assert_string_equal(buffer_text(&out),
                        "a long plain start é\\x1b[2J\\x7f\\xff\\xc2\\x9b\\xc0\\xaf.");
}

TEST(a_prefix_is_whole_directories)
{
    assert_string_equal(path_after("/a/b/c", bytes_of_text("/a/b/")), "/c");
    assert_string_equal(path_after("/a/b", bytes_of_text("/")), "/a/b");
    assert_null(path_after("/a/bc", bytes_of_text("/a/b")));
}

static struct error *count_or_fail(void *counts, size_t task, size_t worker __attribute__((unused)))
{
    ((int *)counts)[task]++;
    return task == 150 ? error_new("task %zu", task) : NULL;
}

TEST(parallel_runs_each_task_once_and_gives_the_error)
{
    int counts[200] = {0};
    must(parallel_run(4, 100, count_or_fail, counts));
    for (int task = 0; task < 200; task++)
        assert_int_equal(counts[task], task < 100);
    SCOPED(error_clear) struct error *error = parallel_run(4, 200, count_or_fail, counts);
    assert_string_equal(error->message, "task 150");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(pool_gives_equal_strings_one_id),
        cmocka_unit_test(sorting_keeps_each_number_once),
        cmocka_unit_test(varints_survive_and_cut_ones_fail),
        cmocka_unit_test(control_characters_and_bad_bytes_are_escaped),
        cmocka_unit_test(a_prefix_is_whole_directories),
        cmocka_unit_test(parallel_runs_each_task_once_and_gives_the_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
