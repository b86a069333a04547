#include "serve/shm/loop.h"

#include "base/array.h"

#include <inttypes.h>
#include <stdio.h>

#define LINGER_NS SF_MS         // of spinning before an idle server sleeps, since waking is slow
#define LAGGING_NS (20 * SF_MS) // a simulation that is further behind than this gets a warning

enum { SLEEP_MS = 100 }; // between looks at `stop`, and wake-ups of an idle policy

typedef struct serving {
    sf_intake *intake;
    sf_dispatcher *dispatcher;
    sf_backend *backend;
    int64_t origin_ns; // sf_clock_ns at the run's time 0
    int64_t busy_ns;   // when there last was a job
    int64_t worst_lag_ns;
} serving;

static int64_t wall_ns(const serving *s) {
    return sf_clock_ns() - s->origin_ns;
}

// Moves a simulation as far as the wall clock has come, and no further.
static bool simulate_to_now(serving *s, sf_error *error) {
    int64_t simulated_ns = s->backend->ops->now_ns(s->backend), until_ns;
    while ((until_ns = wall_ns(s)) < simulated_ns) continue;
    if (sf_dispatcher_open_jobs(s->dispatcher) > 0)
        s->worst_lag_ns = sf_max(s->worst_lag_ns, until_ns - simulated_ns);
    for (bool acted = false;;) {
        if (!sf_dispatcher_wait(s->dispatcher, acted ? 0 : until_ns, error)) return false;
        if (sf_dispatcher_now_ns(s->dispatcher) >= until_ns) return true;
        if (!sf_dispatcher_decide(s->dispatcher, &acted, error)) return false;
    }
}

// Requests are seen before the clock is read, so that no job arrives before it was submitted.
static bool step(serving *s, bool *acted, sf_error *error) {
    bool has_news = sf_intake_look(s->intake);
    if (!(s->backend->live ? sf_dispatcher_wait(s->dispatcher, 0, error)
                           : simulate_to_now(s, error)) ||
        (has_news && !sf_intake_take(s->intake, error)) ||
        !sf_dispatcher_decide(s->dispatcher, acted, error))
        return false;
    int64_t now_ns = sf_dispatcher_now_ns(s->dispatcher);
    sf_alerts_send(&s->intake->alerts, now_ns);
    if (has_news || sf_dispatcher_open_jobs(s->dispatcher) > 0) s->busy_ns = now_ns;
    return true;
}

static bool serve(serving *s, const atomic_bool *stop, sf_error *error) {
    bool acted;
    while (!atomic_load_explicit(stop, memory_order_relaxed)) {
        if (sf_dispatcher_now_ns(s->dispatcher) - s->busy_ns > LINGER_NS)
            sf_intake_sleep(s->intake, SLEEP_MS);
        if (!step(s, &acted, error)) return false;
    }
    // What came before the stop is served: one step takes in new clients, and the next their jobs.
    for (int i = 0; i < 2; i++)
        if (!step(s, &acted, error)) return false;
    return true;
}

static bool drain(serving *s, sf_error *error) {
    sf_listener_shut(s->intake->listener);
    sf_intake_drain(s->intake);
    for (bool acted; sf_dispatcher_open_jobs(s->dispatcher) > 0;) {
        if (!step(s, &acted, error)) return false;
        // No arrival can stir the policy now: either it wakes by itself, or it has stalled.
        if (!acted && sf_dispatcher_slices_in_flight(s->dispatcher) == 0 &&
            !sf_dispatcher_wait(s->dispatcher, SF_NEVER, error))
            return false;
    }
    return true;
}

static void warn(const serving *s, const sf_warnings *warnings) {
    if (s->worst_lag_ns > LAGGING_NS)
        sf_warn(warnings,
                "the simulation fell up to %s behind the wall clock, so clients waited longer than "
                "the log says; lower the load, or give the server a core of its own",
                sf_rough_duration(s->worst_lag_ns).text);
    if (s->intake->faulty_clients > 0)
        sf_warn(warnings,
                "clients cut off for writing nonsense into shared memory: %" PRId64
                " (the last because %s)",
                s->intake->faulty_clients, s->intake->last_fault);
}

bool sf_serve_until_stopped(sf_intake *intake, sf_backend *backend, sf_event_sink sink,
                            const atomic_bool *stop, const sf_warnings *warnings, sf_error *error) {
    serving s = {intake, intake->dispatcher, backend};
    bool started = sf_dispatcher_start(s.dispatcher, sink, sf_intake_hook(intake), error);
    if (started) s.origin_ns = sf_clock_ns() - backend->ops->now_ns(backend);
    bool ok = started && serve(&s, stop, error) && drain(&s, error);

    // The clients hear first, since a GPU that has failed may take seconds to finish.
    char reason[SF_REASON_BYTES] = "the server has stopped";
    if (!ok) snprintf(reason, sizeof reason, "the server failed: %.1000s", error->message);
    sf_intake_dismiss_all(intake, reason);
    sf_listener_shut(intake->listener);
    sf_error later;
    ok = started && sf_dispatcher_finish(s.dispatcher, warnings, ok ? error : &later) && ok;
    warn(&s, warnings);
    return ok;
}
