// The sheet reader, under every CSV format that holds stages.
#include "tests/fuzz/support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size > 0 && data[0] != '{' && data[0] != '[') fuzz_profile(data, size);
    return 0;
}
