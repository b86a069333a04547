// The reader of Nsight Systems exports. Changing a database's bytes mostly tests SQLite, so the
// input is the values of its rows: a byte for the table, then a byte for each column.
#include "tests/fuzz/support.h"

#include "base/array.h"

#include <sqlite3.h>

#define STAGE "start, end, correlationId, globalPid, deviceId, streamId"

static const char *const tables[][2] = {
    {"StringIds", "id, value"},
    {"CUPTI_ACTIVITY_KIND_KERNEL",
     STAGE ", demangledName, gridX, gridY, gridZ, blockX, blockY, blockZ, registersPerThread, "
           "staticSharedMemory, dynamicSharedMemory"},
    {"CUPTI_ACTIVITY_KIND_MEMCPY", STAGE ", bytes, copyKind"},
    {"CUPTI_ACTIVITY_KIND_MEMSET", STAGE ", bytes"},
    {"CUPTI_ACTIVITY_KIND_RUNTIME", "start, correlationId, globalTid, nameId, returnValue"},
    {"NVTX_EVENTS", "start, end, globalTid, text, textId"},
    {"TARGET_INFO_GPU", "id, name"},
};

static void append_value(sqlite3_str *sql, uint8_t byte) {
    static const char *const odd[] = {"NULL",
                                      "-1",
                                      "1e300",
                                      "'batch 1'",
                                      "'batch 2'",
                                      "'ProfilerStep#1'",
                                      "'cudaLaunchKernel'",
                                      "'cudaStreamBeginCapture'",
                                      "x'ff00'",
                                      "1 << 24",
                                      "1 << 40",
                                      "(1 << 62) - 1",
                                      "1 << 63",
                                      "9223372036854775807"};
    if (byte < 256 - SF_COUNT(odd))
        sqlite3_str_appendf(sql, "%d", byte);
    else
        sqlite3_str_appendall(sql, odd[255 - byte]);
}

static char *script_of(const uint8_t *data, const uint8_t *end) {
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendall(sql, "PRAGMA page_size = 1024; CREATE TABLE StringIds(id, value);");
    while (data < end) {
        const char *const *table = tables[*data++ % SF_COUNT(tables)];
        sqlite3_str_appendf(sql, "CREATE TABLE IF NOT EXISTS %s(%s); INSERT INTO %s VALUES(",
                            table[0], table[1], table[0]);
        append_value(sql, data < end ? *data++ : 1);
        for (const char *at = table[1]; *at; at++) {
            if (*at != ',') continue;
            sqlite3_str_appendall(sql, ",");
            append_value(sql, data < end ? *data++ : 1);
        }
        sqlite3_str_appendall(sql, ");");
    }
    return sqlite3_str_finish(sql);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sqlite3 *database;
    char *script = script_of(data, data + size);
    expect(sqlite3_open(":memory:", &database) == SQLITE_OK);
    expect(sqlite3_exec(database, script, NULL, NULL, NULL) == SQLITE_OK);
    sqlite3_int64 bytes;
    uint8_t *image = sqlite3_serialize(database, "main", &bytes, 0);
    expect(image);
    fuzz_profile(image, (size_t)bytes);
    sqlite3_free(image);
    sqlite3_free(script);
    sqlite3_close(database);
    return 0;
}
