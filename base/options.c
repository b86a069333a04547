#include "base/options.h"

#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const sf_option *sf_option_find(const sf_option *table, const char *name) {
    for (; table && table->name; table++)
        if (strcasecmp(table->name, name) == 0) return table;
    return NULL;
}

void sf_options_suggest(const sf_option *table, sf_suggestion *suggestion) {
    for (; table && table->name; table++) sf_suggest(suggestion, table->name);
}

static sf_short_text bound_text(const sf_option *option, double bound) {
    bool is_duration = option->type == SF_OPTION_DURATION && fabs(bound) < 0x1p63;
    return is_duration ? sf_duration_text((int64_t)bound) : sf_real_text(bound);
}

static bool check_bounds(const sf_option *option, double number, const char *value,
                         sf_error *error) {
    if (option->min == 0 && option->max == 0)
        return isfinite(number) || sf_bad_input(error, "\"%s\" is not a finite number", value);
    if (number < option->min)
        return sf_bad_input(error, "%s is too small; the least is %s", value,
                            bound_text(option, option->min).text);
    if (number > option->max)
        return sf_bad_input(error, "%s is too large; the most is %s", value,
                            bound_text(option, option->max).text);
    return true;
}

static bool parse_choice(const char *const *choices, const char *value, int *index,
                         sf_error *error) {
    char list[512] = "";
    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(choices[i], value) == 0) {
            *index = i;
            return true;
        }
        size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s%s", i ? ", " : "", choices[i]);
    }
    return sf_bad_input(error, "\"%.200s\" is not one of %s", value, list);
}

static bool takes_auto(const sf_option *option) {
    return option->type == SF_OPTION_LIMIT && option->initial &&
           strcmp(option->initial, "auto") == 0;
}

static bool parse_whole(const sf_option *option, const char *value, int64_t *field,
                        sf_error *error) {
    if (option->type == SF_OPTION_LIMIT && strcasecmp(value, "all") == 0) {
        *field = SF_ALL;
        return true;
    }
    if (takes_auto(option) && strcasecmp(value, "auto") == 0) {
        *field = SF_AUTO;
        return true;
    }
    int64_t number;
    bool parsed = option->type == SF_OPTION_DURATION ? sf_parse_duration(value, &number, error)
                  : option->type == SF_OPTION_BYTES  ? sf_parse_bytes(value, &number, error)
                                                     : sf_parse_integer(value, &number, error);
    if (!parsed && option->type == SF_OPTION_LIMIT)
        return sf_bad_input(error, "\"%.200s\" is neither a whole number nor \"all\"", value);
    if (!parsed || !check_bounds(option, (double)number, value, error)) return false;
    *field = number;
    return true;
}

static bool parse(const sf_option *option, void *field, const char *value, sf_error *error) {
    switch (option->type) {
    case SF_OPTION_INTEGER:
    case SF_OPTION_DURATION:
    case SF_OPTION_BYTES:
    case SF_OPTION_LIMIT: return parse_whole(option, value, field, error);
    case SF_OPTION_REAL: {
        double number;
        if (!sf_parse_real(value, &number, error) || !check_bounds(option, number, value, error))
            return false;
        *(double *)field = number;
        return true;
    }
    case SF_OPTION_FLAG: {
        static const char *const words[] = {"no", "yes", "false", "true", "off",
                                            "on", "0",   "1",     NULL};
        int word;
        if (!parse_choice(words, value, &word, error)) return false;
        *(bool *)field = word % 2;
        return true;
    }
    case SF_OPTION_CHOICE: return parse_choice(option->choices, value, field, error);
    case SF_OPTION_TEXT: {
        char *copy = strdup(value);
        if (!copy) return sf_no_memory(error);
        free(*(char **)field);
        *(char **)field = copy;
        return true;
    }
    }
    return sf_bad_input(error, "its type, %d, is unknown", (int)option->type);
}

bool sf_option_set(const sf_option *option, void *owner, const char *value, sf_error *error) {
    return parse(option, (char *)owner + option->offset, value, error) ||
           sf_fail_at(error, "%s", option->name);
}

bool sf_options_reset(const sf_option *table, void *owner, sf_error *error) {
    for (; table && table->name; table++)
        if (table->initial && !sf_option_set(table, owner, table->initial, error)) return false;
    return true;
}

char *sf_option_text(const sf_option *option, const void *owner) {
    const void *field = (const char *)owner + option->offset;
    switch (option->type) {
    case SF_OPTION_REAL: return strdup(sf_real_text(*(const double *)field).text);
    case SF_OPTION_DURATION: return strdup(sf_duration_text(*(const int64_t *)field).text);
    case SF_OPTION_FLAG: return strdup(*(const bool *)field ? "yes" : "no");
    case SF_OPTION_CHOICE: return strdup(option->choices[*(const int *)field]);
    case SF_OPTION_TEXT: return strdup(*(char *const *)field ? *(char *const *)field : "");
    default: break;
    }
    int64_t number = *(const int64_t *)field;
    if (option->type == SF_OPTION_LIMIT && number == SF_ALL) return strdup("all");
    if (takes_auto(option) && number == SF_AUTO) return strdup("auto");
    return sf_format("%" PRId64, number);
}

void sf_options_free(const sf_option *table, void *owner) {
    for (; table && table->name; table++) {
        if (table->type != SF_OPTION_TEXT) continue;
        char **field = (void *)((char *)owner + table->offset);
        free(*field);
        *field = NULL;
    }
}
