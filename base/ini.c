#include "base/ini.h"

#include "base/array.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_FILE_MIB = 64, READ_BYTES = 4096 };

static const char byte_order_mark[] = "\xef\xbb\xbf", no_break_space[] = "\xc2\xa0";

typedef struct parser {
    sf_ini_visitor *visit;
    void *context;
    sf_error *error;
    sf_ini_entry entry;
    bool in_title; // nothing has been visited, and a section is to come
} parser;

static bool read_all(FILE *file, char **text, sf_error *error) {
    size_t length = 0, capacity = 0, count;
    do {
        if (!SF_RESERVE(*text, capacity, length + READ_BYTES + 1)) return sf_no_memory(error);
        count = fread(*text + length, 1, READ_BYTES, file);
        if (memchr(*text + length, '\0', count))
            return sf_bad_input(error, "is binary or UTF-16; expected an INI file saved as UTF-8");
        length += count;
        if (length > (size_t)LONGEST_FILE_MIB << 20)
            return sf_bad_input(error, "is over %d MiB; expected an INI file", LONGEST_FILE_MIB);
    } while (count == READ_BYTES);
    (*text)[length] = '\0';
    return !ferror(file) || sf_bad_input(error, "%s", strerror(errno));
}

char *sf_ini_load(const char *path, sf_error *error) {
    char *text = NULL;
    FILE *file = fopen(path, "re");
    bool ok = file ? read_all(file, &text, error) : sf_bad_input(error, "%s", strerror(errno));
    if (file) fclose(file);
    if (ok) return text;
    free(text);
    sf_error_prefix(error, "%s", path);
    return NULL;
}

static bool is_comment_or_blank(const char *text) {
    while (isspace((unsigned char)*text)) text++;
    return !*text || *text == ';' || *text == '#';
}

static bool parse_header(parser *p, char *line) {
    char *end = strchr(line, ']');
    if (!end) return sf_bad_input(p->error, "\"%.200s\" lacks its closing ]", line);
    if (!is_comment_or_blank(end + 1))
        return sf_bad_input(p->error, "\"%.200s\" follows a [section]; put it on a line of its own",
                            sf_trim(end + 1));
    *end = '\0';
    p->in_title = false;
    p->entry = (sf_ini_entry){.line = p->entry.line, .section = sf_trim(line + 1)};
    return p->visit(p->context, &p->entry, p->error);
}

// The first of `stops` in the text, or else where a comment starts, or else its end.
static char *find_or_comment(char *text, const char *stops) {
    for (bool after_space = false; *text && !strchr(stops, *text); text++) {
        if (after_space && (*text == ';' || *text == '#')) break;
        after_space = isspace((unsigned char)*text);
    }
    return text;
}

// Cuts the value out of what follows the = or :. In quotes, it may hold what would be a comment.
static char *cut_value(char *text) {
    char *open = text + strspn(text, " \t");
    char *close = *open == '"' || *open == '\'' ? strchr(open + 1, *open) : NULL;
    if (close && is_comment_or_blank(close + 1)) {
        *close = '\0';
        return open + 1;
    }
    *find_or_comment(text, "") = '\0';
    return sf_trim(text);
}

static bool parse_pair(parser *p, char *line) {
    char *separator = find_or_comment(line, "=:");
    if (separator == line || (*separator != '=' && *separator != ':'))
        return sf_bad_input(p->error, "\"%.200s\" is not KEY = VALUE, a [section] or a ; comment",
                            line);
    *separator = '\0';
    p->in_title = false;
    p->entry.key = sf_trim(line);
    p->entry.value = cut_value(separator + 1);
    return p->visit(p->context, &p->entry, p->error);
}

static bool parse_line(parser *p, char *line) {
    // Text pasted from a web page has these for spaces.
    for (char *at = line; (at = strstr(at, no_break_space));) memset(at, ' ', 2);
    line = sf_trim(line);
    // Files that were joined have a mark where each began.
    while (strncmp(line, byte_order_mark, strlen(byte_order_mark)) == 0)
        line = sf_trim(line + strlen(byte_order_mark));
    if (is_comment_or_blank(line)) return true;
    if (*line == '[') return parse_header(p, line);
    return (p->in_title && !strpbrk(line, "=:")) || parse_pair(p, line);
}

bool sf_ini_parse(const char *path, const char *text, sf_ini_visitor *visit, void *context,
                  sf_error *error) {
    char *copy = strdup(text);
    if (!copy) return sf_no_memory(error);
    parser p = {visit, context, error, .entry.section = "", .in_title = strchr(text, '[')};
    bool ok = true;
    for (char *line = copy, *next; ok && *line; line = next) {
        char *end = line + strcspn(line, "\r\n");
        next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
        p.entry.line++;
        ok = parse_line(&p, line);
    }
    free(copy);
    return ok || sf_fail_at(error, "%s:%d", path, p.entry.line);
}

bool sf_ini_read(const char *path, sf_ini_visitor *visit, void *context, sf_error *error) {
    char *text = sf_ini_load(path, error);
    bool ok = text && sf_ini_parse(path, text, visit, context, error);
    free(text);
    return ok;
}
