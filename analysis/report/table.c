#include "analysis/report/table.h"

#include "base/array.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

void sf_table_column(sf_table *table, const char *heading, sf_align align) {
    if (SF_RESERVE(table->aligns, table->column_capacity, table->column_count + 1))
        table->aligns[table->column_count++] = align;
    else
        table->failed = true;
    sf_table_cell(table, "%s", heading);
}

void sf_table_columns(sf_table *table, bool shown, const char *const *headings) {
    for (; shown && *headings; headings++) sf_table_column(table, *headings, SF_RIGHT);
}

void sf_table_cell(sf_table *table, const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    bool made = SF_RESERVE(table->cells, table->cell_capacity, table->cell_count + 1) &&
                vasprintf(&text, format, arguments) >= 0;
    va_end(arguments);
    if (!made) {
        table->failed = true;
        return;
    }
    for (char *each = text; *each; each++)
        if ((unsigned char)*each < ' ' || *each == '\x7f') *each = ' ';
    table->cells[table->cell_count++] = text;
}

void sf_table_real(sf_table *table, double value, int decimals) {
    if (isnan(value))
        sf_table_cell(table, "-");
    else
        sf_table_cell(table, "%.*f", decimals, value);
}

int sf_table_decimals(double value) {
    return value > 0 ? (int)fmin(fmax(2 - floor(log10(value)), 0), 9) : 0;
}

void sf_table_amount(sf_table *table, double value) {
    sf_table_real(table, value, sf_table_decimals(value));
}

sf_time_unit sf_time_unit_for(double typical_ns) {
    return typical_ns >= 1e9   ? (sf_time_unit){"s", 1e9}
           : typical_ns >= 1e6 ? (sf_time_unit){"ms", 1e6}
                               : (sf_time_unit){"µs", 1e3};
}

void sf_table_time_column(sf_table *table, const char *name, sf_time_unit unit) {
    char heading[64];
    snprintf(heading, sizeof heading, "%s %s", name, unit.name);
    sf_table_column(table, heading, SF_RIGHT);
}

static int characters(const char *utf8) {
    int count = 0;
    for (; *utf8; utf8++) count += (*utf8 & 0xc0) != 0x80;
    return count;
}

static void print_row(const sf_table *table, size_t first, const int *widths, FILE *out) {
    int spaces = 0; // printed only before text, so that no line ends with them
    for (size_t i = 0; i < table->column_count && first + i < table->cell_count; i++) {
        const char *text = table->cells[first + i];
        int padding = widths[i] - characters(text);
        if (table->aligns[i] == SF_RIGHT) spaces += padding;
        if (*text) {
            fprintf(out, "%*s%s", spaces, "", text);
            spaces = 0;
        }
        spaces += 2 + (table->aligns[i] == SF_LEFT ? padding : 0);
    }
    fputc('\n', out);
}

bool sf_table_print(sf_table *table, FILE *out, sf_error *error) {
    size_t columns = table->column_count;
    int *widths = calloc(columns + 1, sizeof *widths);
    bool whole = widths && !table->failed;
    if (whole && columns > 0) {
        for (size_t i = 0; i < table->cell_count; i++)
            widths[i % columns] = (int)sf_max(widths[i % columns], characters(table->cells[i]));
        for (size_t i = 0; i < table->cell_count; i += columns) print_row(table, i, widths, out);
    }
    free(widths);
    sf_table_free(table);
    return whole || sf_no_memory(error);
}

void sf_table_free(sf_table *table) {
    for (size_t i = 0; i < table->cell_count; i++) free(table->cells[i]);
    free(table->cells);
    free(table->aligns);
    *table = (sf_table){0};
}
