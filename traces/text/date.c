#include "traces/text/date.h"

#include "base/units.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <time.h>

bool sf_looks_like_date(const char *text) {
    size_t digits = strspn(text, "0123456789");
    return strchr(text, ':') || (digits > 0 && (text[digits] == '-' || text[digits] == '/'));
}

static bool take(const char **at, const char *word) {
    if (strncasecmp(*at, word, strlen(word)) != 0) return false;
    *at += strlen(word);
    return true;
}

static void skip_spaces(const char **at) {
    while (take(at, " ") || take(at, "\u202f") || take(at, "\u00a0")) continue;
}

// Takes at least one digit, and at most `most`.
static bool take_number(const char **at, int most, int *number) {
    const char *start = *at;
    for (*number = 0; *at - start < most && isdigit((unsigned char)**at); ++*at)
        *number = *number * 10 + (**at - '0');
    return *at > start;
}

static bool take_month_name(const char **at, int *month) {
    static const char *const names[] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                        "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
    for (*month = 0; *month < 12 && !take(at, names[*month]); ++*month) continue;
    while (isalpha((unsigned char)**at)) ++*at;
    return *month < 12;
}

// 1 Mar 2024, 01/Mar/2024 or March 1, 2024.
static bool take_named_day(const char **text, struct tm *day) {
    const char *at = *text;
    bool day_first = take_number(&at, 2, &day->tm_mday);
    at += strspn(at, " -/.");
    if (!take_month_name(&at, &day->tm_mon)) return false;
    at += strspn(at, " -/.");
    if (!day_first && !take_number(&at, 2, &day->tm_mday)) return false;
    at += strspn(at, " ,");
    if (!take_number(&at, 4, &day->tm_year)) return false;
    day->tm_year -= 1900;
    *text = at;
    return true;
}

static bool take_day(const char **at, struct tm *day, bool *ambiguous) {
    int first, second, third;
    if (!take_number(at, 4, &first) || !**at || !strchr("-/.", **at)) return false;
    const char mark[] = {*(*at)++, '\0'};
    if (!take_number(at, 2, &second) || !take(at, mark) || !take_number(at, 4, &third))
        return false;
    bool year_first = first > 31, day_first = !year_first && (*mark == '.' || first > 12);
    *ambiguous = !year_first && !day_first && second <= 12 && first != second;
    day->tm_year = (year_first ? first : third) - 1900;
    day->tm_mon = (year_first || day_first ? second : first) - 1;
    day->tm_mday = year_first ? third : day_first ? first : second;
    return true;
}

static int64_t take_fraction(const char **at) {
    if (!take(at, ".") && !take(at, ",")) return 0;
    int64_t ns = 0;
    for (int64_t unit = SF_SECOND / 10; isdigit((unsigned char)**at); unit /= 10)
        ns += unit * (*(*at)++ - '0');
    return ns;
}

static bool take_clock(const char **at, int64_t *ns) {
    int hour, minute, second = 0;
    if (!take_number(at, 2, &hour) || !take(at, ":") || !take_number(at, 2, &minute)) return false;
    bool has_seconds = take(at, ":");
    if (has_seconds && !take_number(at, 2, &second)) return false;
    *ns = has_seconds ? take_fraction(at) : 0;
    skip_spaces(at);
    bool pm = take(at, "PM");
    if (pm || take(at, "AM")) {
        if (hour < 1 || hour > 12) return false;
        hour = hour % 12 + (pm ? 12 : 0);
    }
    *ns += ((hour * 60 + minute) * 60 + second) * SF_SECOND;
    return hour <= 23 && minute <= 59 && second <= 60;
}

static bool take_zone(const char **at, int64_t *offset_ns) {
    skip_spaces(at);
    if (take(at, "Z") || take(at, "UTC") || take(at, "GMT")) skip_spaces(at);
    int sign = take(at, "+") ? 1 : take(at, "-") ? -1 : 0, hours = 0, minutes = 0;
    if (sign && !take_number(at, 2, &hours)) return false;
    if (sign && (take(at, ":") || **at) && !take_number(at, 2, &minutes)) return false;
    *offset_ns = SF_SECOND * 60 * sign * (hours * 60 + minutes);
    return hours <= 23 && minutes <= 59;
}

bool sf_date_is_ambiguous(const char *text) {
    bool ambiguous = false;
    return take_day(&text, &(struct tm){0}, &ambiguous) && ambiguous;
}

bool sf_parse_date(const char *text, int64_t *ns, sf_error *error) {
    const char *at = text;
    struct tm day = {0};
    int64_t clock_ns = 0, offset_ns = 0;
    bool ambiguous = false;
    bool ok = (take_named_day(&at, &day) || take_day(&at, &day, &ambiguous)) && day.tm_year >= 0 &&
              day.tm_year <= 200;
    if (ok && *at) {
        at += strchr("Tt,:", *at) != NULL;
        skip_spaces(&at);
        ok = take_clock(&at, &clock_ns) && take_zone(&at, &offset_ns) && !*at;
    }
    struct tm normal = day;
    time_t midnight = ok ? timegm(&normal) : 0;
    if (!ok || normal.tm_mon != day.tm_mon || normal.tm_mday != day.tm_mday)
        return sf_bad_input(error, "\"%.200s\" is not a date like 2024-03-01 09:30:00.25", text);
    if (ambiguous)
        return sf_bad_input(error,
                            "\"%.200s\" is ambiguous, since the day or the month may come "
                            "first; write dates like 2024-03-01",
                            text);
    *ns = midnight * SF_SECOND + clock_ns - offset_ns;
    return true;
}
