#include "serve/http/intake.h"

#include "base/array.h"
#include "base/units.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

// Stands in `newest` once the engine has ended.
static sf_http_submission closed;

static sf_http_intake *own(sf_front_end *front_end) {
    return (sf_http_intake *)front_end;
}

static void note(sf_http_intake *intake, sf_http_submission *newest) {
    for (sf_http_submission *older; newest; newest = older) {
        older = newest->next;
        newest->next = intake->noted;
        intake->noted = newest;
    }
}

static void look(sf_front_end *front_end) {
    sf_http_intake *intake = own(front_end);
    if (intake->newest) note(intake, atomic_exchange(&intake->newest, NULL));
}

static bool peek(sf_front_end *front_end, int64_t *submitted_ns) {
    const sf_http_submission *first = own(front_end)->noted;
    if (first) *submitted_ns = first->submitted_ns;
    return first;
}

static sf_served_job *take(sf_front_end *front_end, sf_arrival *arrival) {
    sf_http_intake *intake = own(front_end);
    sf_http_submission *first = intake->noted;
    sf_served_job *job = &first->jobs[first->taken++].served;
    if (first->taken == first->job_count) intake->noted = first->next;
    arrival->model = first->model;
    arrival->phase_count = first->phase_count;
    arrival->phases = first->phases;
    return job;
}

static void withdraw(sf_http_submission *submission) {
    for (int32_t i = 0; i < submission->job_count; i++)
        sf_served_job_withdraw(&submission->jobs[i].served);
}

// The submission may be gone as soon as its thread is woken.
static void end_jobs(sf_http_submission *submission, int32_t count, sf_outcome outcome) {
    if (submission->outcome == SF_OUTCOME_DONE) submission->outcome = outcome;
    int wakes_submitter = submission->wakes_submitter;
    if (atomic_fetch_sub(&submission->open, count) == count) eventfd_write(wakes_submitter, 1);
}

static void finished(sf_served_job *served, const sf_job_row *row) {
    sf_http_submission *submission = ((sf_http_job *)served)->submission;
    bool is_first_failure =
        row->outcome != SF_OUTCOME_DONE && submission->outcome == SF_OUTCOME_DONE;
    if (is_first_failure && submission->open > 1) withdraw(submission);
    end_jobs(submission, 1, row->outcome);
}

static int32_t fall_asleep(sf_front_end *front_end, struct pollfd *files, bool *has_news) {
    sf_http_intake *intake = own(front_end);
    files[0] = sf_doorbell_fall_asleep(&intake->doorbell);
    *has_news |= intake->newest != NULL;
    return 1;
}

static void wake(sf_front_end *front_end, const struct pollfd *files) {
    sf_doorbell_wake(&own(front_end)->doorbell, files[0]);
}

static void drain(sf_front_end *front_end) {
    own(front_end)->stopping = true;
}

static void end(sf_front_end *front_end, const sf_error *failure) {
    sf_http_intake *intake = own(front_end);
    if (failure) intake->failure = *failure;
    intake->stopping = true;
    note(intake, atomic_exchange(&intake->newest, &closed));
    for (sf_http_submission *first; (first = intake->noted);) {
        intake->noted = first->next;
        end_jobs(first, first->job_count - first->taken,
                 failure ? SF_OUTCOME_FAILED : SF_OUTCOME_REJECTED);
    }
}

bool sf_http_intake_init(sf_http_intake *intake, sf_error *error) {
    static const sf_front_end_ops ops = {NULL,     look,        peek, take,  NULL,
                                         finished, fall_asleep, wake, drain, end};
    *intake = (sf_http_intake){{&ops, .most_files = 1}};
    return sf_doorbell_open(&intake->doorbell) ||
           sf_fail(error, "cannot serve HTTP: %s", strerror(errno));
}

static bool submit(sf_http_intake *intake, sf_http_submission *submission) {
    for (sf_http_job *job = submission->jobs; job < submission->jobs + submission->job_count;
         job++) {
        job->served.front_end = &intake->front_end;
        job->submission = submission;
    }
    submission->open = submission->job_count;
    submission->submitted_ns = sf_clock_ns();
    submission->next = intake->newest;
    do {
        if (submission->next == &closed) return false;
    } while (!atomic_compare_exchange_weak(&intake->newest, &submission->next, submission));
    sf_doorbell_ring(&intake->doorbell);
    return true;
}

static void expire(sf_http_submission *submission) {
    for (int32_t i = 0; i < submission->job_count; i++)
        submission->expired |= sf_served_job_cancel(&submission->jobs[i].served);
}

static void await(sf_http_submission *submission, int socket, int64_t timeout_ns) {
    struct pollfd files[] = {{submission->wakes_submitter, POLLIN}, {socket, POLLRDHUP}};
    while (!files[0].revents || submission->open > 0) {
        struct timespec timeout = sf_timespec_of(timeout_ns);
        int ready = ppoll(files, SF_COUNT(files), timeout_ns == SF_NEVER ? NULL : &timeout, NULL);
        if (ready == 0) {
            expire(submission);
            timeout_ns = SF_NEVER;
        } else if (ready > 0 && files[1].revents) {
            submission->hung_up = true;
            withdraw(submission);
            files[1].fd = -1;
        }
    }
    eventfd_read(submission->wakes_submitter, &(eventfd_t){0});
}

bool sf_http_intake_run(sf_http_intake *intake, sf_http_submission *submission, int socket,
                        int64_t timeout_ns, sf_error *error) {
    submission->wakes_submitter = eventfd(0, EFD_CLOEXEC);
    if (submission->wakes_submitter < 0)
        return sf_fail(error, "cannot wait for the jobs: %s", strerror(errno));
    if (submit(intake, submission))
        await(submission, socket, timeout_ns);
    else
        submission->outcome = SF_OUTCOME_REJECTED;
    close(submission->wakes_submitter);
    return true;
}

void sf_http_intake_free(sf_http_intake *intake) {
    if (intake->front_end.ops && intake->doorbell.file >= 0) close(intake->doorbell.file);
}
