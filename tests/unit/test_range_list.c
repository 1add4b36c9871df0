#include "tests/unit/unit.h"

#include "base/range_list.h"

static void assert_reads_as(const char *typed, size_t most, const char *expected)
{
    SCOPED(vector_deinit) range_list list = {0};
    SCOPED(buffer_deinit) struct buffer text = {0};
    must(range_list_parse(&list, typed));
    range_list_format(&list, most, &text);
    assert_string_equal(buffer_text(&text), expected);
}

TEST(lists_are_sorted_joined_and_shortened)
{
    assert_reads_as("100, 2 - 3,0-1,3", SIZE_MAX, "0-3,100");
    assert_reads_as("0-4294967295,4294967295", SIZE_MAX, "0-4294967295");
    assert_reads_as("1,3,5-9,11", 2, "1,3 and 6 more");
}

TEST(what_is_no_list_is_refused)
{
    static const char *const texts[] = {"",    ",",  "1,",    "-1",  "1-",        "3-2",
                                        "1 2", "+1", "1-2-3", "0x1", "4294967296"};
    SCOPED(vector_deinit) range_list list = {0};
    for (size_t index = 0; index < COUNT_OF(texts); index++)
        assert_true(error_discard(range_list_parse(&list, texts[index])));
}

TEST(subtracting_agrees_with_bits)
{
    for (int round = 0; round < 500; round++) {
        SCOPED(vector_deinit) range_list from = {0}, removed = {0}, left = {0};
        uint64_t from_bits = random_below(1 << 16), removed_bits = random_below(1 << 16);
        for (uint32_t bit = 0; bit < 16; bit++) {
            must(from_bits >> bit & 1 ? range_list_add(&from, bit, bit) : NULL);
            must(removed_bits >> bit & 1 ? range_list_add(&removed, bit, bit) : NULL);
        }
        must(range_list_subtract(&left, &from, &removed));
        uint64_t expected = from_bits & ~removed_bits;
        assert_int_equal(range_list_size(&left), __builtin_popcountll(expected));
        for (uint32_t bit = 0; bit < 17; bit++)
            assert_int_equal(range_list_has(&left, bit), expected >> bit & 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_are_sorted_joined_and_shortened),
        cmocka_unit_test(what_is_no_list_is_refused),
        cmocka_unit_test(subtracting_agrees_with_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
