// Says what a file is that no reader knows, and how to get one that Sofrito reads.
#include "traces/readers/reader.h"

#include "base/array.h"
#include "base/text.h"

#include <stdio.h>

static const struct {
    const char *start, *advice;
} foreign_formats[] = {
    {"\x28\xb5\x2f\xfd", "is compressed with zstd; unpack it, or use gzip"},
    {"\xfd\x37zXZ", "is compressed with xz; unpack it, or use gzip"},
    {"BZh91AY", "is compressed with bzip2; unpack it, or use gzip"},
    {"\x1f\x8b", "is compressed twice; unpack it once"},
    {"PK\x03\x04", "is a zip archive or a workbook; unpack it, or save the sheet as CSV"},
    {"NVR", "is Nsight Compute's report; convert it with `ncu --import FILE --csv --page raw`"},
    {"PAR1", "is a Parquet file; save it as CSV"},
};

#define NSYS_ADVICE                                                                               \
    "export the report with `nsys export --type sqlite`, or `nsys stats --report cuda_gpu_trace " \
    "--format csv`"

#define TRTEXEC_ADVICE                                                                         \
    "is from TensorRT's trtexec, which times layers and not kernels; record the kernels with " \
    "`nsys profile --cuda-graph-trace=node trtexec ...`, and `nsys export --type sqlite`"

#define ROCPROF_ADVICE "take the kernel_trace.csv of `rocprofv3 --kernel-trace --output-format csv`"

// What else the profilers print, by words that it holds.
static const struct {
    const char *words, *advice;
} other_reports[] = {
    {"does not contain GPU trace data", SF_NO_KERNELS},
    {"No kernels were profiled", SF_NO_KERNELS},
    {"GrdX", "is Nsight Systems' trace, but not as CSV; " NSYS_ADVICE},
    {"Total Time (ns)", "is a summary by Nsight Systems, not a trace; " NSYS_ADVICE},
    {"Start (ns)", "is another of Nsight Systems' reports; " NSYS_ADVICE},
    {"Profiling result:", "is not nvprof's CSV trace; use `nvprof --print-gpu-trace --csv`"},
    {"==PROF==",
     "is from Nsight Compute, but is no CSV list of kernels; use `ncu --csv --page raw`"},
    {"\"averageMs\"", TRTEXEC_ADVICE},
    {"\"startEnqMs\"", TRTEXEC_ADVICE},
    {"=== Profile (", TRTEXEC_ADVICE},
    {"&&&& RUNNING TensorRT.trtexec", TRTEXEC_ADVICE},
    {"Counter_Name", "holds rocprofv3's hardware counters; " ROCPROF_ADVICE},
    {"TotalDurationNs", "is a summary by rocprof, not a trace; " ROCPROF_ADVICE},
    {"Start_Timestamp", "is another of rocprofv3's traces; " ROCPROF_ADVICE},
    {"rocprofiler-sdk-tool", "is rocprofv3's JSON; " ROCPROF_ADVICE},
    {"BeginNs", "is from an older rocprof; " ROCPROF_ADVICE},
    {"\"delay\"",
     "lists turns of sessions with a delay but no time; give each first turn a timestamp"},
};

static bool starts_with(const sf_trace_file *file, const char *start) {
    return strncmp(file->input.at, start, strlen(start)) == 0;
}

static bool is_nsight_report(const sf_trace_file *file) {
    return starts_with(file, "NVIDIA Tegra Profiler Report") ||
           sf_ends_with(file->path, ".nsys-rep") || sf_ends_with(file->path, ".qdrep");
}

static bool is_tar_archive(const sf_trace_file *file) {
    enum { MARK_OFFSET = 257 };
    return sf_input_left(&file->input) > MARK_OFFSET &&
           strncmp(file->input.at + MARK_OFFSET, "ustar", strlen("ustar")) == 0;
}

// nginx, Apache and Envoy all write: [TIME] "POST /path HTTP/1.1"
static bool is_access_log(const char *text) {
    const char *request = strstr(text, "] \""), *end = request ? strchr(request + 3, '"') : NULL;
    return end && memmem(request, (size_t)(end - request), " HTTP/", strlen(" HTTP/"));
}

bool sf_trace_file_explain(const sf_trace_file *file, sf_error *error) {
    const char *start = file->input.at + strspn(file->input.at, " \t\r\n");
    if (start == file->input.end) return sf_bad_input(error, "the file is empty");
    if (is_nsight_report(file))
        return sf_bad_input(error,
                            "only Nsight Systems reads this format; convert it with "
                            "`nsys export --type sqlite %s`",
                            file->path);
    for (size_t i = 0; i < SF_COUNT(foreign_formats); i++)
        if (starts_with(file, foreign_formats[i].start))
            return sf_bad_input(error, "%s", foreign_formats[i].advice);
    if (is_tar_archive(file))
        return sf_bad_input(error,
                            "is a tar archive; unpack it with `tar xf`, and name the file inside");
    if (is_access_log(start))
        return sf_bad_input(
            error, "is a web server's access log, as nginx and Envoy write; list its times "
                   "with `awk -F'[][]' 'BEGIN {print \"time\"} {print $2}' LOG >times.csv`, "
                   "and set time_column to time");
    char line[200];
    snprintf(line, sizeof line, "%.*s", (int)strcspn(start, "\r\n"), start);
    sf_name_clean(line);
    if (file->keys->time_column)
        return sf_bad_input(error, "found no column \"%.200s\"; the file starts with \"%s\"",
                            file->keys->time_column, line);
    for (size_t i = 0; i < SF_COUNT(other_reports); i++)
        if (strstr(start, other_reports[i].words))
            return sf_bad_input(error, "%s", other_reports[i].advice);
    return sf_bad_input(error,
                        "not a known trace, profile or arrival file; it starts with \"%s\". If it "
                        "lists requests, head their times arrival_us (or _ns, _ms, _s), or name "
                        "their column with time_column",
                        line);
}
