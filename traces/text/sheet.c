#include "traces/text/sheet.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

static const char *field(const sf_row *row, int column) {
    return column >= 0 && (size_t)column < row->count ? row->text + row->starts[column] : "";
}

const char *sf_sheet_name(const sf_sheet *sheet, int column) {
    return field(&sheet->header, column);
}

const char *sf_sheet_text(const sf_sheet *sheet, int column) {
    return field(&sheet->row, column);
}

// The length of the space, tab, no-break space or byte-order mark at `at`; 0 if there is none.
static size_t blank_at(const char *at) {
    if (*at == ' ' || *at == '\t') return 1;
    if (at[0] == '\xc2' && at[1] == '\xa0') return 2;
    return at[0] == '\xef' && at[1] == '\xbb' && at[2] == '\xbf' ? 3 : 0;
}

static bool is_graphic(char byte) {
    return byte > ' ' && byte <= '~';
}

static char *trim(char *text, char *end) {
    if (text == end || (is_graphic(text[0]) && is_graphic(end[-1]))) return text;
    for (size_t blank; (blank = blank_at(text));) text += blank;
    end = text;
    for (char *at = text; *at;) {
        size_t blank = blank_at(at);
        at += blank ? blank : 1;
        if (!blank) end = at;
    }
    *end = '\0';
    return text;
}

static void end_field(void *bytes, size_t length, void *context) {
    sf_sheet *sheet = context;
    sf_row *row = &sheet->row;
    if (row->count > SF_MOST_COLUMNS) return;
    if (!SF_RESERVE(row->text, row->text_capacity, row->text_bytes + length + 1) ||
        !SF_RESERVE(row->starts, row->capacity, row->count + 1)) {
        sheet->out_of_memory = true;
        return;
    }
    char *text = row->text + row->text_bytes;
    if (length > 0) memcpy(text, bytes, length);
    text[length] = '\0';
    row->starts[row->count++] = (size_t)(trim(text, text + length) - row->text);
    row->text_bytes += length + 1;
}

static void end_row(int terminator, void *context) {
    (void)terminator;
    ((sf_sheet *)context)->row_ended = true;
}

static void clear_row(sf_sheet *sheet) {
    sheet->row.count = sheet->row.text_bytes = 0;
    sheet->row_ended = false;
}

static bool feed_line(sf_sheet *sheet, const char *line, size_t length, sf_error *error) {
    bool ok = csv_parse(&sheet->parser, line, length, end_field, end_row, sheet) == length &&
              csv_parse(&sheet->parser, "\n", 1, end_field, end_row, sheet) == 1;
    if (csv_error(&sheet->parser) == CSV_EPARSE)
        return sf_bad_input(error, "a quote here is never closed");
    return (ok && !sheet->out_of_memory) || sf_no_memory(error);
}

// A comment may end a line that has no quotes, once `fields` fields have begun.
static size_t before_comment(sf_sheet *sheet, const char *line, size_t length, size_t fields) {
    const char *comment = memmem(line, length, " # ", 3);
    if (!comment || memchr(line, '"', (size_t)(comment - line))) return length;
    size_t begun = 1;
    for (const char *at = line; at < comment; at++)
        begun += *at == (char)csv_get_delim(&sheet->parser);
    return begun >= fields ? (size_t)(comment - line) : length;
}

static size_t line_length(const char *line) {
    return strcspn(line, "\r\n");
}

static char *after_line(char *line, size_t length) {
    line += length;
    return line + (line[0] == '\r' && line[1] == '\n' ? 2 : line[0] != '\0');
}

// Such as #DIV/0!, #NAME? and #N/A.
static bool is_spreadsheet_error(const char *text) {
    size_t length = 1 + strspn(text + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");
    return strncmp(text, "#N/A", 4) == 0 ||
           (length > 1 && (text[length] == '!' || text[length] == '?'));
}

static bool is_comment(const char *line) {
    line += strspn(line, " \t");
    if (line[0] == '#') return !is_spreadsheet_error(line);
    return strncmp(line, "\"# ", 3) == 0;
}

static int hash_of(const char *line) {
    line += strspn(line, " \t");
    if (line[0] == '"' && line[1] == '#')
        return is_spreadsheet_error(line + 1) ? SF_NO_HASH : SF_QUOTED_HASH;
    return is_comment(line) ? SF_BARE_HASH : SF_NO_HASH;
}

static bool try_header(sf_sheet *sheet, const char *line, sf_header_test *is_header,
                       const void *context, bool *found, sf_error *error) {
    size_t length = before_comment(sheet, line, line_length(line), 0);
    for (const char *delimiter = ",;\t|"; *delimiter && !*found; delimiter++) {
        if (*delimiter != ',' && !memchr(line, *delimiter, length)) continue;
        csv_set_delim(&sheet->parser, (unsigned char)*delimiter);
        clear_row(sheet);
        if (!feed_line(sheet, line, length, error)) return false;
        csv_fini(&sheet->parser, NULL, NULL, NULL);
        sf_row spare = sheet->header;
        sheet->header = sheet->row;
        sheet->row = spare;
        *found = is_header(context, sheet);
    }
    return true;
}

static bool start_after_header(sf_sheet *sheet, char *header, sf_error *error) {
    if (sheet->header.count > SF_MOST_COLUMNS)
        return sf_bad_input(error, "more than %d columns, the limit", SF_MOST_COLUMNS);
    sheet->preamble = strndup(sheet->input->at, (size_t)(header - sheet->input->at));
    sheet->input->at = after_line(header, line_length(header));
    sheet->lines_read = sheet->line;
    char delimiter = (char)csv_get_delim(&sheet->parser);
    sheet->decimals.usual_mark = delimiter == ';' ? ',' : '.';
    // With one column, a comma can only be part of a number.
    if (sheet->header.count == 1) csv_set_delim(&sheet->parser, ';');
    return sheet->preamble || sf_no_memory(error);
}

bool sf_sheet_open(sf_sheet *sheet, sf_input *input, sf_header_test *is_header, const void *context,
                   bool *found, sf_error *error) {
    *sheet = (sf_sheet){.input = input};
    *found = false;
    csv_init(&sheet->parser, 0);
    csv_set_blk_size(&sheet->parser, 64 << 10);
    // Only a file with no plain header has it in a comment, as NumPy writes it.
    for (int in_comment = 0; in_comment <= 1; in_comment++) {
        char *line = input->at;
        for (sheet->line = 1; *line && sheet->line <= SF_MOST_TITLE_LINES; sheet->line++) {
            if (line + line_length(line) + 1 >= input->end && !input->ended) break;
            const char *names = line + (in_comment ? strspn(line, " \t#") : 0);
            if (is_comment(line) == in_comment &&
                !try_header(sheet, names, is_header, context, found, error))
                return false;
            if (*found) return start_after_header(sheet, line, error);
            line = after_line(line, line_length(line));
        }
    }
    sheet->line = 0;
    return true;
}

static bool too_long(sf_error *error) {
    return sf_bad_input(error, "the row is longer than %d MiB, the limit", SF_LONGEST_TEXT >> 20);
}

// Brings the next line to hand, with its ending.
static bool fetch_line(sf_input *input, size_t *length, sf_error *error) {
    for (*length = 0;;) {
        *length += line_length(input->at + *length);
        if (*length > SF_LONGEST_TEXT) return too_long(error);
        size_t left = sf_input_left(input);
        if (*length < left && input->at[*length] == '\0')
            return sf_bad_input(error, "holds a zero byte, so the file is damaged or not text");
        if (*length + 2 <= left || input->ended) return true;
        if (!sf_input_fill(input, left + 1, error)) return false;
    }
}

static bool starts_row(sf_sheet *sheet, const char *line, size_t length) {
    sheet->hash = hash_of(line);
    if (sheet->hash != SF_BARE_HASH) return strspn(line, " \t\x1a") < length;
    // A comment may leave a quote open, and must not swallow the rows below it.
    size_t quotes = 0;
    for (size_t i = 0; i < length; i++) quotes += line[i] == '"';
    return sheet->tries_bare_hash && quotes % 2 == 0;
}

// Leaves an empty row at a blank line or a comment.
static bool read_row(sf_sheet *sheet, sf_error *error) {
    sf_input *input = sheet->input;
    clear_row(sheet);
    sheet->line = sheet->lines_read + 1;
    for (size_t total = 0, length; !sheet->row_ended; total += length + 1) {
        if (!fetch_line(input, &length, error)) return false;
        char *line = input->at;
        if (line == input->end && total > 0)
            return sf_bad_input(error, "the file ends early, or a quote here is never closed");
        if (total + length > SF_LONGEST_TEXT) return too_long(error);
        input->at = after_line(line, length);
        sheet->lines_read++;
        if (total == 0 && !starts_row(sheet, line, length)) return true;
        // A stray quote must not swallow the rows up to the next one.
        csv_set_opts(&sheet->parser, total > 0 ? CSV_STRICT : 0);
        size_t used = total > 0 ? length : before_comment(sheet, line, length, sheet->header.count);
        if (!feed_line(sheet, line, used, error)) return false;
        sheet->is_last_line = !line[length];
    }
    return true;
}

static size_t filled_count(const sf_row *row) {
    size_t count = row->count;
    while (count > 0 && !*field(row, (int)count - 1)) count--;
    return count;
}

// Files that were joined repeat their header.
static bool repeats_header(const sf_sheet *sheet) {
    for (int i = 0; (size_t)i < sheet->header.count; i++)
        if (strcmp(sf_sheet_text(sheet, i), sf_sheet_name(sheet, i)) != 0) return false;
    return true;
}

static bool is_total(const sf_sheet *sheet) {
    const char *label = sf_sheet_text(sheet, 0);
    return sf_same_name(label, "total") || sf_same_name(label, "totals") ||
           sf_same_name(label, "grand total");
}

static bool check_end(sf_sheet *sheet, int64_t total_line, sf_error *error) {
    sheet->line = total_line;
    if (total_line > 0) return sf_bad_input(error, "the last row is a total; remove it");
    if (sf_decimal_settle(&sheet->decimals, error)) return true;
    sheet->line = sheet->decimals.doubt_line;
    return false;
}

static bool has_more(const sf_sheet *sheet) {
    return sf_input_left(sheet->input) > 0 || !sheet->input->ended;
}

static bool check_fields(sf_sheet *sheet, sf_error *error) {
    if (sheet->is_last_line && sheet->row.count < sheet->header.count)
        return sf_bad_input(error, "the file ends early: this row has %zu of %zu fields",
                            sheet->row.count, sheet->header.count);
    return (filled_count(&sheet->row) <= sheet->header.count &&
            sheet->row.count <= SF_MOST_COLUMNS) ||
           sf_bad_input(error,
                        "the row has more fields than the header's %zu; put quotes around a field "
                        "that holds \"%c\"",
                        sheet->header.count, csv_get_delim(&sheet->parser));
}

static bool take_row(sf_sheet *sheet, sf_row_visitor *visit, void *context, sf_error *error) {
    sheet->decimals.line = sheet->line;
    const sf_decimal_style before = sheet->decimals;
    bool ok = check_fields(sheet, error) && visit(context, sheet, error);
    if (!ok && error->kind != SF_ERROR_INPUT) return false;
    bool is_ambiguous = sheet->decimals.is_ambiguous;
    // A row that is left out says nothing of how the others write their numbers.
    if (!ok) sheet->decimals = before;
    bool is_full = filled_count(&sheet->row) >= sheet->header.count;
    if (!ok && (sheet->hash == SF_BARE_HASH || (sheet->hash == SF_QUOTED_HASH && !is_full)))
        return true;
    if (!sheet->bad_rows || is_ambiguous) return ok;
    return sf_bad_rows_count(sheet->bad_rows, ok, sheet->line, error);
}

bool sf_sheet_each(sf_sheet *sheet, sf_row_visitor *visit, void *context, sf_error *error) {
    int64_t total_line = 0;
    while (!sheet->table_ended && has_more(sheet)) {
        if (!read_row(sheet, error)) return false;
        size_t count = filled_count(&sheet->row);
        if (count == 0 || repeats_header(sheet)) continue;
        if (sheet->hash != SF_NO_HASH && count == 1) continue;
        total_line = is_total(sheet) ? sheet->line : 0;
        if (!take_row(sheet, visit, context, error)) return false;
    }
    return check_end(sheet, total_line, error);
}

static bool keep_as_preamble(sf_sheet *sheet, const char *line, size_t length, sf_error *error) {
    free(sheet->preamble);
    return (sheet->preamble = strndup(line, length)) || sf_no_memory(error);
}

bool sf_sheet_next_table(sf_sheet *sheet, sf_header_test *is_header, const void *context,
                         bool *found, size_t *passed, sf_error *error) {
    sheet->table_ended = *found = false;
    csv_set_opts(&sheet->parser, 0);
    const char *title = sf_sheet_text(sheet, 0);
    if (!keep_as_preamble(sheet, title, strlen(title), error)) return false;
    while (!*found && has_more(sheet)) {
        size_t length;
        sheet->line = ++sheet->lines_read;
        if (!fetch_line(sheet->input, &length, error)) return false;
        char *line = sheet->input->at;
        sheet->input->at = after_line(line, length);
        if (!try_header(sheet, line, is_header, context, found, error)) return false;
        if (*found || length == 0) continue;
        ++*passed;
        if (!keep_as_preamble(sheet, line, length, error)) return false;
    }
    return true;
}

void sf_sheet_close(sf_sheet *sheet) {
    csv_free(&sheet->parser);
    free(sheet->preamble);
    free(sheet->header.text);
    free(sheet->header.starts);
    free(sheet->row.text);
    free(sheet->row.starts);
    *sheet = (sf_sheet){0};
}
