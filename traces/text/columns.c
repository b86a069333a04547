// A sheet's columns, found by name and read as numbers.
#include "traces/text/sheet.h"

#include "base/array.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

int sf_sheet_find(const sf_sheet *sheet, const char *name) {
    for (int i = 0; (size_t)i < sheet->header.count; i++)
        if (sf_same_name(sf_sheet_name(sheet, i), name)) return i;
    return SF_NO_COLUMN;
}

static int find_time_from(const sf_sheet *sheet, const char *stem, int first, int *scale) {
    static const char *const units[] = {"ns", "us", "ms", "s"};
    for (int i = first; i < (int)SF_COUNT(units); i++) {
        char name[64];
        snprintf(name, sizeof name, "%s_%s", stem, units[i]);
        int column = sf_sheet_find(sheet, name);
        *scale = 3 * i;
        // A plural such as "blocks" is not a time in seconds.
        if (column != SF_NO_COLUMN && strlen(sf_sheet_name(sheet, column)) > strlen(stem) + 1)
            return column;
    }
    return SF_NO_COLUMN;
}

int sf_sheet_find_time(const sf_sheet *sheet, const char *stem, int *scale) {
    return find_time_from(sheet, stem, 0, scale);
}

bool sf_sheet_check_one_unit(const sf_sheet *sheet, const char *stem, sf_error *error) {
    int scale = 0, first = find_time_from(sheet, stem, 0, &scale);
    int second = find_time_from(sheet, stem, scale / 3 + 1, &scale);
    return second == SF_NO_COLUMN ||
           sf_bad_input(error, "the columns \"%.200s\" and \"%.200s\" may disagree; keep one",
                        sf_sheet_name(sheet, first), sf_sheet_name(sheet, second));
}

bool sf_sheet_check_unique(const sf_sheet *sheet, int column, sf_error *error) {
    const char *name = sf_sheet_name(sheet, column);
    for (int i = 0; column != SF_NO_COLUMN && (size_t)i < sheet->header.count; i++)
        if (i != column && sf_same_name(sf_sheet_name(sheet, i), name))
            return sf_bad_input(error, "two columns are named \"%.200s\"; rename one", name);
    return true;
}

bool sf_sheet_number(sf_sheet *sheet, int column, int scale, int64_t *value, sf_error *error) {
    return sf_decimal_read(&sheet->decimals, sf_sheet_text(sheet, column), scale, value, error) ||
           sf_fail_at(error, "%.200s", sf_sheet_name(sheet, column));
}

bool sf_sheet_whole(sf_sheet *sheet, int column, int64_t *value, sf_error *error) {
    return sf_decimal_read_whole(&sheet->decimals, sf_sheet_text(sheet, column), value, error) ||
           sf_fail_at(error, "%.200s", sf_sheet_name(sheet, column));
}

// A spreadsheet that saved the file may have quoted the comments, or added empty fields to them.
bool sf_sheet_label(const sf_sheet *sheet, const char *label, char **value, sf_error *error) {
    *value = NULL;
    for (const char *at = sheet->preamble; *at; at += strcspn(at, "\r\n")) {
        at += strspn(at, "\r\n \t\"#");
        if (strncasecmp(at, label, strlen(label)) != 0) continue;
        at += strlen(label);
        at += strspn(at, " \t");
        size_t length = strcspn(at, "\r\n");
        while (length > 0 && strchr(" \t,;|\"", at[length - 1])) length--;
        return length == 0 || (*value = strndup(at, length)) || sf_no_memory(error);
    }
    return true;
}
