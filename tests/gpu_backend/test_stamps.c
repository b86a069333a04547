// A block's end, from the bits that its stamp keeps of it.
#include "base/array.h"
#include "gpu_backend/cuda/kernel_args.h"
#include "tests/support/test.h"

static void end_survives_a_wrap_and_is_never_before_the_start(void **state) {
    (void)state;
    const struct {
        sf_block_stamp stamp;
        uint64_t end_ns;
    } cases[] = {
        {{0x1800000500000100, 0x100, 131}, 0x1800000500000100},
        {{0x1800000500000100, 0x900, 131}, 0x1800000500000900},
        {{0x18000005FFFFFF00, 0x020, 131}, 0x1800000600000020},
        {{0x18000005FFFFFF00, 0x020, 131, .laps = 3}, 0x1800000900000020},
        {{0x1800000500000100, 0x0E0, 131}, 0x1800000500000100},
        {{0x1800000500000000, 0xFFFFFFE0, 131}, 0x1800000500000000},
    };
    for (size_t i = 0; i < SF_COUNT(cases); i++)
        assert_int_equal(sf_block_end_ns(cases[i].stamp), cases[i].end_ns);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(end_survives_a_wrap_and_is_never_before_the_start)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
