#include "traces/text/scanner.h"

#include <ctype.h>
#include <endian.h>

// How far past a quote the scanner may look, to judge whether it ends its string.
enum { LOOKAHEAD = 1024 };

static bool is_space(char c) {
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

static const char *skip_space(const char *at) {
    while (is_space(*at)) at++;
    return at;
}

// The first quote, backslash or control byte, eight bytes at a time.
static inline const char *find_special(const char *at) {
    const uint64_t ones = UINT64_C(0x0101010101010101);
    for (;; at += 8) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        word = le64toh(word);
        uint64_t quote = (word ^ ones * 0x02) - ones * 0x21; // or a control byte
        uint64_t backslash = (word ^ ones * '\\') - ones;
        uint64_t found = (quote | backslash) & ~word & ones * 0x80;
        if (found) return at + __builtin_ctzll(found) / 8;
    }
}

// The next quote that is not escaped, or `end`.
static inline const char *find_quote(const char *at, const char *end) {
    for (; *(at = find_special(at)) != '"' && at < end; at += *at == '\\' ? 2 : 1) continue;
    return at < end ? at : end;
}

static bool starts_member(const char *at, const char *end) {
    if (*at != '"') return false;
    const char *quote = find_quote(at + 1, end);
    return quote == end || *skip_space(quote + 1) == ':';
}

// Whether what follows a quote could follow a value. In valid JSON it always could.
static bool could_end_value(const char *quote, const char *end, bool in_object) {
    const char *at = skip_space(quote + 1);
    if (at >= end || (!in_object && (*at == ',' || *at == ']'))) return true;
    if (!in_object) return false;
    while (*at == ',') at = skip_space(at + 1);
    if (at >= end || (at > quote + 1 && starts_member(at, end))) return true;
    return *at == '}' && strchr(",]}{[#/", *skip_space(at + 1));
}

// A path such as "C:\logs\" ends in what looks like an escaped quote. In valid JSON the next
// quote would end the string, so no line break could come before it, and no letter after it.
static bool ends_path(const char *quote, const char *end, bool in_object) {
    if (end - quote > LOOKAHEAD) end = quote + LOOKAHEAD;
    if (!strchr(",}] \r\n", quote[1])) return false;
    const char *next = find_quote(quote + 1, end);
    bool is_invalid = memchr(quote, '\n', (size_t)(next - quote)) ||
                      (next < end && isalpha((unsigned char)next[1]));
    return is_invalid && could_end_value(quote, end, in_object);
}

// Code in a name, such as f({"a": "b", "c": 1}), has quotes that could end the string. If brackets
// are open at `quote`, a later one on its line that finds them closed is taken instead.
static const char *balance_brackets(const char *at, const char *quote, const char *end,
                                    bool in_object) {
    if (end - quote > LOOKAHEAD) end = quote + LOOKAHEAD;
    for (int open = 0; at < end && (at < quote || *at != '\n'); at++) {
        open += (*at == '(' || *at == '[' || *at == '{') - (*at == ')' || *at == ']' || *at == '}');
        if (at >= quote && open < 0) break;
        if (at >= quote && open == 0 && *at == '"' && could_end_value(at, end, in_object))
            return at;
    }
    return quote;
}

// Whether a string that seemed to hold bare quotes closes an object and opens the next. Then it
// lacks its own closing quote, and has swallowed what follows it.
static bool runs_on(const char *at, const char *end) {
    for (int64_t open = 0; at < end; at++) {
        if (*at == '{' && open < 0 && *skip_space(at + 1) == '"') return true;
        open += (*at == '{') - (*at == '}');
    }
    return false;
}

// What scanning one token has passed. It counts only once the token proves to be wholly at hand.
typedef struct scan {
    const char *at, *end;
    bool in_object, guessed;
    int64_t lines;
    const char *missing; // what was expected at `at`
} scan;

static void scan_string(scan *s, sf_token *token) {
    const char *start = s->at + 1, *at = start;
    for (; (at = find_special(at)) < s->end; at++) {
        s->lines += *at == '\n';
        if (*at == '\\' && (at[1] == '"' || at[1] == '\\')) {
            if (*++at == '"' && ends_path(at, s->end, s->in_object)) break;
        } else if (*at == '"') {
            const char *limit = s->end - at > LOOKAHEAD ? at + LOOKAHEAD : s->end;
            if (could_end_value(at, limit, s->in_object)) break;
            s->guessed = true;
        }
    }
    if (s->guessed && at < s->end) {
        at = balance_brackets(start, at, s->end, s->in_object);
        if (runs_on(start, at)) s->missing = "a closing quote";
    }
    token->kind = SF_TOKEN_STRING;
    token->text = (sf_raw_text){start, (size_t)(at - start)};
    s->at = at + 1;
}

static bool ends_word(const char *at, bool in_object) {
    if (*at != ',') return *at == '}' || *at == ']' || *at == '"';
    if (!in_object) return true;
    char next = *skip_space(at + 1);
    return next == '"' || next == '}' || next == ',' || next == '\0';
}

static void scan_word(scan *s, sf_token *token) {
    const char *at = s->at;
    while ((unsigned char)(*at - '-') <= '9' - '-') at++;
    for (int open = 0; at < s->end && *at != '\n'; at++) {
        if ((open == 0 || *at == '"' || *at == '}') && ends_word(at, s->in_object)) break;
        open += (*at == '(' || *at == '[') - (open > 0 && (*at == ')' || *at == ']'));
    }
    size_t length = (size_t)(at - s->at);
    while (length > 0 && is_space(s->at[length - 1])) length--;
    token->kind = SF_TOKEN_WORD;
    token->text = (sf_raw_text){s->at, length};
    s->at = at;
}

static void scan_space(scan *s) {
    for (; is_space(*s->at); s->at++) s->lines += *s->at == '\n';
}

static bool scan_key(scan *s, sf_token *token) {
    if (*s->at != '"') return s->missing = "a key in quotes", false;
    const char *quote = find_quote(s->at + 1, s->end);
    token->key = (sf_raw_text){s->at + 1, (size_t)(quote - s->at - 1)};
    s->at = quote + 1;
    scan_space(s);
    if (*s->at != ':') return s->missing = "a colon", false;
    s->at++;
    scan_space(s);
    return true;
}

static void scan_member(scan *s, sf_token *token) {
    if (s->in_object && !scan_key(s, token)) return;
    if (*s->at == '"') {
        scan_string(s, token);
    } else if (*s->at == '{' || *s->at == '[') {
        token->kind = *s->at++ == '{' ? SF_TOKEN_OBJECT : SF_TOKEN_ARRAY;
    } else {
        scan_word(s, token);
    }
}

// Takes as much of a comment as is at hand, and returns whether there may be more of it.
static bool skip_comment(sf_input *input) {
    char *newline = memchr(input->at, '\n', sf_input_left(input));
    input->at = newline ? newline : input->end;
    return !newline && !input->ended;
}

static bool skip_separators(sf_scanner *scanner, sf_error *error) {
    sf_input *input = scanner->input;
    for (;;) {
        char *at = input->at;
        int64_t lines = 0;
        for (; is_space(*at) || *at == ','; at++) lines += *at == '\n';
        input->at = at;
        scanner->line += lines;
        if (input->end - at < 2 && !input->ended) {
            if (!sf_input_fill(input, 2, error)) return false;
        } else if (scanner->depth == 0 && sf_starts_comment(at)) {
            while (skip_comment(input))
                if (!sf_input_fill(input, 1, error)) return false;
        } else {
            return true;
        }
    }
}

static bool ends_early(sf_error *error) {
    return sf_bad_input(error, "the file ends early, inside its JSON; copy or export it again");
}

static bool close_at_end(sf_scanner *scanner, sf_error *error) {
    // The trace event format lets a writer stop without closing its array.
    if (scanner->depth == 1 && !scanner->in_object[1]) {
        scanner->left_open = true;
        scanner->depth = 0;
    }
    return scanner->depth == 0 || ends_early(error);
}

static bool close_container(sf_scanner *scanner, sf_error *error) {
    char mark = *scanner->input->at;
    int depth = scanner->depth--;
    if (depth > 0 && (mark == '}') == scanner->in_object[depth]) {
        scanner->input->at++;
        return true;
    }
    scanner->left_open = depth == 2 && mark == '}' && scanner->in_object[1];
    return scanner->left_open || sf_bad_input(error, "this \"%c\" closes nothing", mark);
}

static bool read_member(sf_scanner *scanner, sf_token *token, sf_error *error) {
    sf_input *input = scanner->input;
    for (;;) {
        scan s = {input->at, input->end, scanner->in_object[scanner->depth]};
        scan_member(&s, token);
        if (token->text.length > SF_LONGEST_TEXT || s.at - input->at > SF_LONGEST_TEXT + LOOKAHEAD)
            return sf_bad_input(error, "a value is longer than %d MiB, the limit",
                                SF_LONGEST_TEXT >> 20);
        if (input->end - s.at > LOOKAHEAD || input->ended) {
            if (s.at > s.end || (s.at == s.end && scanner->depth > 0)) return ends_early(error);
            if (s.missing) return sf_bad_input(error, "the JSON lacks %s here", s.missing);
            input->at += s.at - input->at;
            scanner->line += s.lines;
            scanner->bare_quotes += s.guessed;
            return true;
        }
        if (!sf_input_fill(input, 2 * sf_input_left(input), error)) return false;
    }
}

bool sf_scanner_next(sf_scanner *scanner, sf_token *token, sf_error *error) {
    *token = (sf_token){SF_TOKEN_CLOSE, {"", 0}, {"", 0}};
    if (!skip_separators(scanner, error)) return false;
    const char *at = scanner->input->at;
    if (at == scanner->input->end) return close_at_end(scanner, error);
    if (*at == '}' || *at == ']') return close_container(scanner, error);
    if (!read_member(scanner, token, error)) return false;
    if (token->kind != SF_TOKEN_OBJECT && token->kind != SF_TOKEN_ARRAY) return true;
    if (scanner->depth == SF_DEEPEST_NESTING)
        return sf_bad_input(error, "nested more than %d deep, the limit", SF_DEEPEST_NESTING);
    scanner->in_object[++scanner->depth] = token->kind == SF_TOKEN_OBJECT;
    return true;
}

bool sf_scanner_leave(sf_scanner *scanner, sf_error *error) {
    sf_token token;
    for (int depth = scanner->depth; scanner->depth >= depth;)
        if (!sf_scanner_next(scanner, &token, error)) return false;
    return true;
}

bool sf_scanner_resume(sf_scanner *scanner, sf_error *error) {
    sf_input *input = scanner->input;
    bool at_line_start = input->at > input->buffer && input->at[-1] == '\n';
    scanner->depth = 0;
    for (;; input->at++) {
        if (!sf_input_fill(input, 1, error)) return false;
        if (input->at == input->end || (at_line_start && *input->at == '{')) return true;
        at_line_start = *input->at == '\n';
        scanner->line += at_line_start;
    }
}
