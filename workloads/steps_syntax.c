// Reads a model's `steps`, and lists the profiles that they need.
#include "base/array.h"
#include "workloads/batching.h"
#include "workloads/keys.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_PROFILES = 256 };

// The first of `marks` that is outside parentheses, or NULL.
static char *find_outside(char *text, const char *marks) {
    for (int depth = 0; *text; text++) {
        if (depth == 0 && strchr(marks, *text)) return text;
        depth += (*text == '(') - (*text == ')');
    }
    return NULL;
}

// Ends `text` at the mark, and gives what followed it; NULL if there is none.
static char *split(char *text, const char *mark) {
    char *at = find_outside(text, mark);
    if (at) *at++ = '\0';
    return at;
}

static bool parse_term(char *text, sf_term *term, sf_error *error) {
    char *count = split(text, "*"), *size = split(text, "(");
    term->name = strdup(sf_trim(text));
    if (!term->name) return sf_no_memory(error);
    term->is_sized = size;
    if (size) size = sf_trim(size);
    if (!*term->name || strpbrk(term->name, ". \t)") || (size && !sf_ends_with(size, ")")))
        return sf_bad_input(error, "each part is NAME, NAME(SIZE), NAME*COUNT or NAME(SIZE)*COUNT, "
                                   "with commas between, as in `prefill(512), decode*100`");
    if (size) size[strlen(size) - 1] = '\0';
    return (!size || sf_quantity_parse(sf_trim(size), &term->size, error)) &&
           sf_quantity_parse(count ? sf_trim(count) : "1", &term->count, error);
}

// `text` is cut up.
static bool parse_terms(char *text, bool has_names, sf_steps *steps, sf_error *error) {
    if (!has_names && !find_outside(text, ",*")) {
        sf_term *term = &steps->terms[steps->term_count++];
        term->name = strdup("");
        return term->name ? sf_quantity_parse(text, &term->count, error) : sf_no_memory(error);
    }
    for (char *rest; text; text = rest) {
        rest = split(text, ",");
        if (steps->term_count == SF_MOST_TERMS)
            return sf_bad_input(error, "there are over %d parts", SF_MOST_TERMS);
        if (!parse_term(text, &steps->terms[steps->term_count++], error)) return false;
    }
    return true;
}

// What follows profile. or sizes. in the key; NULL for any other key.
static const char *step_of(const sf_entry *entry) {
    const char *rest = sf_after_prefix(entry->key, SF_PROFILE_PREFIX);
    return rest ? rest : sf_after_prefix(entry->key, SF_SIZES_PREFIX);
}

// What follows the step's name in the key, "" or ".128"; NULL if the key is not for that step.
static const char *after_step(const sf_entry *entry, const char *name) {
    const char *step = step_of(entry);
    size_t length = strlen(name);
    if (!step || strncasecmp(step, name, length) != 0) return NULL;
    return !step[length] || step[length] == '.' ? step + length : NULL;
}

// Keeps the term's profiles, the last in `uses`, in order of size and each size once.
static bool add_use(sf_steps *steps, sf_term *term, int64_t size, sf_error *error) {
    sf_profile_use *at = &steps->uses[term->first_profile], *end = &steps->uses[steps->use_count];
    while (at < end && at->size < size) at++;
    if (at < end && at->size == size) return true;
    if (steps->use_count == MOST_PROFILES)
        return sf_bad_input(error, "a model may have %d profiles", MOST_PROFILES);
    char *name = size ? sf_format("%s.%" PRId64, term->name, size) : strdup(term->name);
    if (!name) return sf_no_memory(error);
    memmove(at + 1, at, (size_t)(end - at) * sizeof *at);
    *at = (sf_profile_use){name, size};
    steps->use_count++;
    term->profile_count++;
    return true;
}

static bool add_sizes(sf_steps *steps, sf_term *term, const char *list, sf_error *error) {
    for (const char *at = list; *(at += strspn(at, ", \t"));) {
        size_t length = strcspn(at, ", \t");
        int64_t size;
        if (*at == '0' || strspn(at, "0123456789") != length ||
            !sf_parse_scaled(at, length, 0, &size))
            return sf_bad_input(error, "the size \"%.*s\" is not a whole number from 1",
                                (int)sf_min((int64_t)length, 200), at);
        if (!add_use(steps, term, size, error)) return false;
        at += length;
    }
    return true;
}

static bool list_profiles(const sf_section *section, sf_steps *steps, sf_term *term,
                          sf_error *error) {
    for (const sf_term *earlier = steps->terms; earlier < term; earlier++) {
        if (strcasecmp(earlier->name, term->name) != 0) continue;
        term->first_profile = earlier->first_profile;
        term->profile_count = earlier->profile_count;
        return true;
    }
    term->first_profile = steps->use_count;
    const sf_entry *plain = NULL;
    for (size_t i = 0; i < section->count; i++) {
        const sf_entry *entry = &section->entries[i];
        const char *size = after_step(entry, term->name);
        if (!size) continue;
        bool is_list = sf_after_prefix(entry->key, SF_SIZES_PREFIX);
        if (!is_list && !*size)
            plain = entry;
        else if (!add_sizes(steps, term, is_list ? entry->value : size + 1, error))
            return sf_blame(section, entry, error);
    }
    if (plain && term->profile_count > 0)
        return sf_refuse(section, plain, error,
                         "step \"%.200s\" has sizes, so write this as %.200s.SIZE", term->name,
                         plain->key);
    return term->profile_count > 0 || add_use(steps, term, 0, error);
}

static bool check_size(const sf_steps *steps, const sf_term *term, sf_error *error) {
    if (term->is_sized && steps->uses[term->first_profile].size == 0)
        return sf_bad_input(error,
                            "\"%.100s\" is given a size, but its profile has none; write keys such "
                            "as profile.%.100s.128, or sizes.%.100s = 128, 512",
                            term->name, term->name, term->name);
    return term->is_sized || term->profile_count == 1 ||
           sf_bad_input(error,
                        "\"%.100s\" has profiles of several sizes; choose by a number, a column or "
                        "a distribution, as in %.100s(ContextTokens)",
                        term->name, term->name);
}

// A key for a step that is not there is an error, unless an override chose the steps.
static bool drop_unused_keys(sf_section *section, const sf_steps *steps, sf_error *error) {
    const sf_entry *own = sf_section_find(section, "steps");
    bool overridden = own && own->line == 0;
    for (size_t i = section->count; i-- > 0;) {
        sf_entry *entry = &section->entries[i];
        sf_suggestion suggestion = {.typed = step_of(entry)};
        bool used = !suggestion.typed || (!own && sf_profile_key_size(entry->key));
        for (int32_t term = 0; !used && term < steps->term_count; term++) {
            used = after_step(entry, steps->terms[term].name);
            sf_suggest(&suggestion, steps->terms[term].name);
        }
        if (used) continue;
        if (!own && sf_after_prefix(entry->key, SF_PROFILE_PREFIX) &&
            !suggestion.typed[strspn(suggestion.typed, "0123456789")])
            return sf_refuse(section, entry, error,
                             "%.200s names no batch size; write one from 1 to %d, as in profile.8",
                             entry->key, SF_LARGEST_BATCH);
        if (!overridden || entry->line == 0)
            return sf_refuse(section, entry, error,
                             "%.200s is for a step that is not in the model's `steps`; name it "
                             "there, as in `steps = prefill, decode*100`%s",
                             entry->key, suggestion.text);
        sf_section_remove(section, entry);
    }
    return true;
}

static bool read_terms(const sf_section *section, const sf_entry *entry, sf_steps *steps,
                       sf_error *error) {
    bool has_names = false;
    for (size_t i = 0; i < section->count; i++) has_names |= step_of(&section->entries[i]) != NULL;
    steps->terms = calloc(SF_MOST_TERMS, sizeof *steps->terms);
    steps->typical = calloc(SF_MOST_TERMS, sizeof *steps->typical);
    steps->uses = calloc(MOST_PROFILES, sizeof *steps->uses);
    char *text = strdup(entry->value);
    bool ok = steps->terms && steps->typical && steps->uses && text
                  ? parse_terms(text, has_names, steps, error)
                  : sf_no_memory(error);
    free(text);
    return ok;
}

static bool blame_steps(const sf_section *section, sf_error *error) {
    return sf_fail_at(error, "steps") ||
           sf_blame(section, sf_section_find(section, "steps"), error);
}

bool sf_steps_load(sf_section *section, sf_steps *steps, sf_error *error) {
    const sf_entry *entry = sf_section_find(section, "steps");
    if (entry && !read_terms(section, entry, steps, error)) return blame_steps(section, error);
    if (!drop_unused_keys(section, steps, error)) return false;
    for (int32_t i = 0; i < steps->term_count; i++) {
        if (!list_profiles(section, steps, &steps->terms[i], error)) return false;
        if (!check_size(steps, &steps->terms[i], error)) return blame_steps(section, error);
    }
    return true;
}
