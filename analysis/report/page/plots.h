// Chooses the plots that suit a page's runs, and writes their figures for page.js.
#ifndef SF_ANALYSIS_REPORT_PAGE_PLOTS_H
#define SF_ANALYSIS_REPORT_PAGE_PLOTS_H

#include "analysis/report/page/page.h"

// Writes members into an open object. After a failure, the figures so far are there, whole.
bool sf_page_plots(sf_json *json, const sf_page_report *report, const sf_groups *groups,
                   sf_error *error);

#endif
