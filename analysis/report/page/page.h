// One HTML page that needs no other file. Its text and tables are written here, and page.js draws
// its plots from the figures that the page holds as JSON.
#ifndef SF_ANALYSIS_REPORT_PAGE_PAGE_H
#define SF_ANALYSIS_REPORT_PAGE_PAGE_H

#include "analysis/report/report.h"

// The answer to one question about the runs. The page borrows all of it.
typedef struct sf_page_answer {
    const char *headline;
    const char *details;   // lines of text, or NULL
    const char *listing;   // text whose columns line up, or NULL
    const sf_table *table; // or NULL
} sf_page_answer;

// A limit that the plots show, on the statistic that it is about.
typedef struct sf_page_objective {
    const char *text;
    const char *model; // NULL for all jobs
    bool of_latency;   // else of a job's steps
    double limit_ns;
    const double *values_ns; // of each run
} sf_page_objective;

typedef struct sf_page_report {
    sf_database *database;
    sf_summaries *summaries; // their `chosen_ns` is overwritten
    sf_report_layout layout;
    const sf_page_answer *answers; // the first is the main one
    size_t answer_count;
    const sf_page_objective *objectives;
    size_t objective_count;
} sf_page_report;

// If the plots cannot be made, the page and a warning say why.
bool sf_report_html(FILE *out, const sf_page_report *report, const sf_warnings *warnings,
                    sf_error *error);

#endif
