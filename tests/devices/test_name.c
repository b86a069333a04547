#include "tests/support/test.h"

#include "base/array.h"
#include "devices/device.h"

// The names are those that NVIDIA's driver gives.
static const struct {
    const char *device, *gpu;
    bool is_same;
} pairs[] = {
    {"a100", "NVIDIA A100-SXM4-80GB", true},
    {"a100", "A100-SXM4-40GB", true},
    {"a100", "NVIDIA A100 80GB PCIe", true},
    {"a100", "NVIDIA A100-PG509-200", true},
    {"a100", "NVIDIA A100-SXM4-40GB MIG 1g.5gb", false},
    {"a100", "GRID A100-4C", false},
    {"a100", "NVIDIA A10", false},
    {"a100", "NVIDIA RTX A1000", false},
    {"h100", "NVIDIA H100 80GB HBM3", true},
    {"h100", "NVIDIA H100 PCIe", false},
    {"h100", "NVIDIA H100 NVL", false},
    {"h100", "NVIDIA H100 80GB HBM3 MIG 3g.40gb", false},
    {"h200", "NVIDIA H200", true},
    {"h200", "NVIDIA H200 NVL", false},
    {"h200", "NVIDIA H200 MIG 1g.18gb", false},
    {"h200", "NVIDIA H200-141C", false},
    {"h200", "NVIDIA GH200 480GB", false},
    {"l4", "NVIDIA L4-6Q", false},
    {"l4", "NVIDIA L40S", false},
    {"t4", "NVIDIA Tesla T4", true},
    {"v100", "Tesla V100-SXM2-16GB", true},
    {"v100", "Tesla V100-DGXS-32GB", true},
    {"v100", "Tesla V100S-PCIE-32GB", false},
};

static void device_takes_its_boards_but_no_slice_or_other_card(void **state) {
    (void)state;
    for (size_t i = 0; i < SF_COUNT(pairs); i++) {
        sf_device device;
        sf_error error;
        require_ok(sf_device_load(pairs[i].device, &device, &error), error);
        if (sf_device_is(&device, pairs[i].gpu) != pairs[i].is_same)
            fail_msg("%s and \"%s\"", pairs[i].device, pairs[i].gpu);
        sf_device_free(&device);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(device_takes_its_boards_but_no_slice_or_other_card),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
