#include "workloads/quantity.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <gsl/gsl_randist.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const double largest_sigma = 5;

static const struct distribution {
    const char *name;
    sf_quantity_kind kind;
    int parameter_count;
    const char *form;
} distributions[] = {
    {"uniform", SF_DRAW_UNIFORM, 2, "uniform(LOW, HIGH), with whole numbers from 1 that rise"},
    {"geometric", SF_DRAW_GEOMETRIC, 1, "geometric(MEAN), with a mean of 1 or more"},
    {"lognormal", SF_DRAW_LOGNORMAL, 2,
     "lognormal(MEAN, SIGMA), with a mean of 1 or more and a sigma of 0 to 5"},
};

static const struct distribution *find_distribution(const char *text) {
    for (size_t i = 0; i < SF_COUNT(distributions); i++) {
        size_t length = strlen(distributions[i].name);
        if (strncasecmp(text, distributions[i].name, length) == 0 &&
            text[length + strspn(text + length, " \t")] == '(')
            return &distributions[i];
    }
    return NULL;
}

// `list` runs from after the opening parenthesis, and is cut up.
static bool read_parameters(char *list, int count, double *parameters) {
    if (!sf_ends_with(list, ")")) return false;
    list[strlen(list) - 1] = '\0';
    sf_error ignored;
    for (int i = 0; i < count; i++)
        if (!list || !sf_parse_real(sf_trim(strsep(&list, ",")), &parameters[i], &ignored))
            return false;
    return !list;
}

static bool is_in_range(const sf_quantity *quantity) {
    double first = quantity->parameters[0], second = quantity->parameters[1];
    if (!(first >= 1 && first <= SF_LARGEST_QUANTITY)) return false;
    if (quantity->kind != SF_DRAW_UNIFORM) return second >= 0 && second <= largest_sigma;
    return first == floor(first) && second == floor(second) && second >= first &&
           second <= SF_LARGEST_QUANTITY;
}

static bool parse_distribution(const char *text, const struct distribution *distribution,
                               sf_quantity *quantity, sf_error *error) {
    char *list = strdup(strchr(text, '(') + 1);
    if (!list) return sf_no_memory(error);
    quantity->kind = distribution->kind;
    bool ok = read_parameters(list, distribution->parameter_count, quantity->parameters) &&
              is_in_range(quantity);
    free(list);
    return ok || sf_bad_input(error, "\"%.200s\" is not %s", text, distribution->form);
}

bool sf_quantity_parse(const char *text, sf_quantity *quantity, sf_error *error) {
    *quantity = (sf_quantity){SF_CONSTANT};
    if (!*text) return sf_bad_input(error, "a number, a column or a distribution is missing");
    const struct distribution *distribution = find_distribution(text);
    if (distribution) return parse_distribution(text, distribution, quantity, error);
    // A column's name may hold parentheses too, as in "Tokens (out)".
    const char *parenthesis = strchr(text, '(');
    if (parenthesis && isdigit((unsigned char)parenthesis[1]))
        return sf_bad_input(error, "\"%.200s\" is not " SF_DISTRIBUTIONS, text);
    sf_error ignored;
    double *number = &quantity->parameters[0];
    if (sf_parse_real(text, number, &ignored))
        return (*number >= 0 && *number <= SF_LARGEST_QUANTITY && *number == floor(*number)) ||
               sf_bad_input(error, "%.200s is not a whole number from 0 to %d", text,
                            SF_LARGEST_QUANTITY);
    *quantity = (sf_quantity){SF_COLUMN, .column = strdup(text)};
    return quantity->column || sf_no_memory(error);
}

static double draw(const sf_quantity *quantity, gsl_rng *stream) {
    double first = quantity->parameters[0], second = quantity->parameters[1];
    if (quantity->kind == SF_DRAW_UNIFORM)
        return first + (double)gsl_rng_uniform_int(stream, (unsigned long)(second - first) + 1);
    if (quantity->kind == SF_DRAW_GEOMETRIC)
        return 1 + floor(log(gsl_rng_uniform_pos(stream)) / log1p(-1 / first));
    return round(gsl_ran_lognormal(stream, log(first) - second * second / 2, second));
}

int64_t sf_quantity_value(const sf_quantity *quantity, sf_request_row row, gsl_rng *stream) {
    if (quantity->kind == SF_CONSTANT) return (int64_t)quantity->parameters[0];
    if (quantity->kind == SF_COLUMN)
        return sf_request_value(row.trace, row.request, quantity->column_index);
    return (int64_t)fmin(fmax(draw(quantity, stream), 1), SF_LARGEST_QUANTITY);
}

bool sf_quantity_check(const sf_quantity *quantity, sf_request_row row, sf_error *error) {
    if (quantity->kind != SF_COLUMN) return true;
    int64_t value = sf_quantity_value(quantity, row, NULL);
    if (value == SF_NO_VALUE) return sf_bad_input(error, "it has no \"%.200s\"", quantity->column);
    return (value >= 0 && value <= SF_LARGEST_QUANTITY) ||
           sf_bad_input(error, "%.200s is %" PRId64 ", not from 0 to %d", quantity->column, value,
                        SF_LARGEST_QUANTITY);
}

double sf_quantity_mean(const sf_quantity *quantity, sf_request_row row) {
    if (quantity->kind == SF_COLUMN) return (double)sf_quantity_value(quantity, row, NULL);
    if (quantity->kind == SF_DRAW_UNIFORM)
        return (quantity->parameters[0] + quantity->parameters[1]) / 2;
    return quantity->parameters[0];
}

// The hash also keeps apart seeds that GSL would confuse: it takes 32 bits, and reads 0 as 4357.
gsl_rng *sf_random_stream(int64_t seed, const char *use, const char *model) {
    uint64_t hash = sf_hash_text(sf_hash_integer(SF_HASH_START, seed), use);
    if (model) hash = sf_hash_text(hash, model);
    gsl_rng *stream = gsl_rng_alloc(gsl_rng_mt19937);
    if (stream) gsl_rng_set(stream, (uint32_t)(hash ^ (hash >> 32)));
    return stream;
}
