#include "sim/agenda.h"
#include "tests/support/test.h"

enum { EVENTS = 40000, MOST_PENDING = 300 };

typedef struct event {
    sf_timer timer;
    int64_t time_ns;
} event;

// `pending` is in the order of insertion.
static event *take_soonest(event **pending, size_t *count) {
    require(*count > 0);
    size_t best = 0;
    for (size_t i = 1; i < *count; i++)
        if (pending[i]->time_ns < pending[best]->time_ns) best = i;
    event *soonest = pending[best];
    for (--*count; best < *count; best++) pending[best] = pending[best + 1];
    return soonest;
}

// Events are due up to `spread_ns` after the last that was taken, and now and then long before it.
static void check_order(uint64_t seed, int64_t most_pending, int64_t spread_ns) {
    static event events[EVENTS];
    event *pending[MOST_PENDING] = {0};
    size_t count = 0;
    sf_agenda agenda;
    sf_agenda_init(&agenda);
    sf_error error;
    int64_t now_ns = 0;
    for (event *next = events; next < events + EVENTS || count > 0;) {
        if (next < events + EVENTS && (int64_t)count < random_between(&seed, 1, most_pending)) {
            int64_t from_ns = random_between(&seed, 0, 200) == 0 ? now_ns / 2 : now_ns;
            next->time_ns = from_ns + random_between(&seed, 0, 7) * (spread_ns / 7);
            require(sf_agenda_add(&agenda, next->time_ns, &next->timer, &error));
            pending[count++] = next++;
        } else {
            event *soonest = take_soonest(pending, &count);
            assert_int_equal(sf_agenda_next_ns(&agenda), soonest->time_ns);
            assert_ptr_equal(sf_agenda_pop(&agenda), &soonest->timer);
            now_ns = sf_max(now_ns, soonest->time_ns);
        }
    }
    assert_int_equal(sf_agenda_next_ns(&agenda), SF_NEVER);
    sf_agenda_free(&agenda);
}

static void events_come_by_time_and_then_by_insertion(void **state) {
    (void)state;
    static const int64_t spreads_ns[] = {0, 7, 7000, 3 * SF_AGENDA_REACH_NS};
    for (size_t i = 0; i < SF_COUNT(spreads_ns); i++) {
        check_order(i + 1, 3, spreads_ns[i]);
        check_order(i + 1, 40, spreads_ns[i]);
        check_order(i + 1, MOST_PENDING, spreads_ns[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(events_come_by_time_and_then_by_insertion)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
