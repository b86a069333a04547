#include "analysis/report/page/html.h"

#include "base/shipped.h"
#include "base/utf8.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static void put_text(FILE *out, const char *text) {
    while (*text) {
        size_t length = sf_utf8_length(text);
        if (length == 0)
            fputc('?', out);
        else if (strchr("<>&\"'", *text))
            fprintf(out, "&#%d;", *text);
        else
            fwrite(text, 1, length, out);
        text += length ? length : 1;
    }
}

void sf_html_element(FILE *out, const char *open, const char *text, const char *close) {
    if (!text) return;
    fputs(open, out);
    put_text(out, text);
    fputs(close, out);
}

bool sf_html_table(FILE *out, const sf_table *table, sf_error *error) {
    if (table->failed) return sf_no_memory(error);
    fputs("<div class=\"wide\"><table><thead>", out);
    for (size_t i = 0; i < table->cell_count; i++) {
        size_t column = i % table->column_count;
        fprintf(out, "%s<%s%s>", column ? "" : "\n<tr>", i == column ? "th" : "td",
                table->aligns[column] == SF_LEFT ? " class=\"left\"" : "");
        put_text(out, table->cells[i]);
        if (i + 1 == table->column_count) fputs("<tbody>", out);
    }
    fputs("</table></div>\n", out);
    return true;
}

bool sf_capture_begin(sf_capture *capture, sf_error *error) {
    *capture = (sf_capture){0};
    capture->file = open_memstream(&capture->text, &capture->length);
    return capture->file || sf_no_memory(error);
}

bool sf_capture_end(sf_capture *capture, sf_error *error) {
    return fclose(capture->file) == 0 || sf_no_memory(error);
}

bool sf_html_capture(FILE *out, const char *open, sf_capture *capture, const char *close,
                     sf_error *error) {
    bool ok = sf_capture_end(capture, error);
    if (ok && capture->length) sf_html_element(out, open, capture->text, close);
    free(capture->text);
    return ok;
}

bool sf_html_include(FILE *out, const char *ending, sf_error *error) {
    char *path = sf_shipped_named("report", "page", ending, error);
    if (!path) return false;
    FILE *in = fopen(path, "re");
    for (int byte; in && (byte = fgetc(in)) != EOF;) fputc(byte, out);
    bool ok = (in && !ferror(in)) || sf_fail(error, "%s: %s", path, strerror(errno));
    if (in) fclose(in);
    free(path);
    return ok;
}
