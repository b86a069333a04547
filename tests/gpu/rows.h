// A job of the plug-in rows.cu. Each of its words becomes three times itself plus the batch's size,
// and each of its bytes one more. Its third output has a 1 for each SM on which a kernel ran.
#ifndef SF_TESTS_GPU_ROWS_H
#define SF_TESTS_GPU_ROWS_H

enum { ROW_WORDS = 32768, ROW_BYTES = 7, ROW_SMS = 256, ROW_STAGES = 3 };

#endif
