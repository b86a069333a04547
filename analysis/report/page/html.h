// Writes text and tables into a page, so that they stay text.
#ifndef SF_ANALYSIS_REPORT_PAGE_HTML_H
#define SF_ANALYSIS_REPORT_PAGE_HTML_H

#include "analysis/report/table.h"

// Only `text` is escaped. NULL writes nothing at all.
void sf_html_element(FILE *out, const char *open, const char *text, const char *close);

bool sf_html_table(FILE *out, const sf_table *table, sf_error *error);

// Collects what the printers of plain text write to `file`.
typedef struct sf_capture {
    FILE *file;
    char *text;
    size_t length;
} sf_capture;

bool sf_capture_begin(sf_capture *capture, sf_error *error);

// The caller frees `text`, after a failure too.
bool sf_capture_end(sf_capture *capture, sf_error *error);

// Ends the capture, and writes its text as an element, unless it is empty.
bool sf_html_capture(FILE *out, const char *open, sf_capture *capture, const char *close,
                     sf_error *error);

// Copies the shipped file page.ENDING.
bool sf_html_include(FILE *out, const char *ending, sf_error *error);

#endif
