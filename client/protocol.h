// What a client and a server say to each other.
//
// The client connects to a Unix socket in the abstract namespace, which vanishes with its server.
// It sends an sf_hello, and gets an sf_welcome with a memory file that no other client has. From
// then on the socket only tells each side that the other is gone, and wakes a sleeping server.
//
// The file holds an sf_control, the two rings, the catalogue of models, and for each job that the
// client may hold a slot: its choices and its buffers. The client can write anything there, so the
// server keeps its own copy of every size and offset, and copies and checks what it reads back.
#ifndef SF_CLIENT_PROTOCOL_H
#define SF_CLIENT_PROTOCOL_H

#include "base/error.h"

#include <sofrito/tensor.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { SF_PROTOCOL_VERSION = 1, SF_MOST_SLOTS = 1024, SF_REASON_BYTES = 1024 };
enum { SF_SLOT_TERMS = 16, SF_MOST_STEPS_OF_TERM = 1000000 };

typedef struct sf_address {
    struct sockaddr_un socket;
    socklen_t length;
} sf_address;

// Fails if no server can have that name.
bool sf_address_of(const char *name, sf_address *address, sf_error *error);

typedef struct sf_hello {
    uint32_t version;
    uint32_t slots; // wanted
} sf_hello;

// Offsets are from the start of the file.
typedef struct sf_layout {
    uint32_t slots;
    uint32_t capacity; // of the ring of requests, a power of two; that of notices is twice it
    uint64_t requests, notices, choices, catalogue, buffers;
    uint64_t slot_bytes, bytes;
} sf_layout;

// Every version starts with these first two members.
typedef struct sf_welcome {
    uint32_t version;
    char refusal[SF_REASON_BYTES - sizeof(uint32_t)]; // empty if the client is let in
    sf_layout layout;
} sf_welcome;

// `file` is -1 to send none. It never waits.
bool sf_welcome_send(int socket, const sf_welcome *welcome, int file);

// False, with errno set, if nothing came. `*file` is -1 if none came with it.
bool sf_welcome_receive(int socket, sf_welcome *welcome, int *file);

typedef enum sf_service {
    SF_SERVING,
    SF_DRAINING, // it finishes the jobs that it has, and takes no more
    SF_CLOSED_FOR_GOOD,
} sf_service;

// What a server may have beyond the first release's. A client uses none that it does not list.
enum { SF_HAS_TENSORS = 1, SF_HAS_CANCELLING = 2 };

// Each cache line has one regular writer.
typedef struct sf_control {
    alignas(64) _Atomic uint32_t requests; // how many the client has put
    _Atomic uint32_t cancellations;        // it counts up after each sf_slot_cancelled that is set
    alignas(64) _Atomic uint32_t notices;  // how many the server has put; a futex
    alignas(64) _Atomic uint32_t client_sleeps;
    alignas(64) _Atomic uint32_t server_sleeps;
    _Atomic uint32_t service;     // an sf_service
    char reason[SF_REASON_BYTES]; // set before SF_CLOSED_FOR_GOOD
    // The offset of an int64_t for each entry of the ring of requests: when it was submitted, on
    // sf_clock_ns. Either side may predate this: a server then leaves the offset 0, and a client
    // the times.
    uint64_t submission_times;
    uint32_t features;
} sf_control;

_Static_assert(sizeof(sf_control) == 1280, "a new member must fit in the padding of version 1");

typedef struct sf_job_request {
    uint32_t slot, model;
} sf_job_request;

// For one term of a model's `steps`; a negative number takes the typical one.
typedef struct sf_wire_choice {
    int32_t size, count;
} sf_wire_choice;

static inline sf_wire_choice *sf_slot_choices(char *memory, const sf_layout *layout, size_t slot) {
    return (sf_wire_choice *)(void *)(memory + layout->choices) + slot * SF_SLOT_TERMS;
}

// The client sets it to cancel the slot's job, and clears it before each submission. These flags
// end where the catalogue starts.
static inline atomic_uchar *sf_slot_cancelled(char *memory, const sf_layout *layout, size_t slot) {
    return (atomic_uchar *)(memory + layout->catalogue) - layout->slots + slot;
}

// A job gets at most one SF_NOTICE_ENDING, and then at most one of the others.
typedef enum sf_notice_kind {
    SF_NOTICE_ENDING,
    SF_NOTICE_DONE,
    SF_NOTICE_DROPPED,
    SF_NOTICE_REJECTED,
    // A client of the first release takes any other kind for SF_NOTICE_DROPPED.
    SF_NOTICE_CANCELLED,
    SF_NOTICE_TOO_LARGE,
} sf_notice_kind;

typedef struct sf_notice {
    uint32_t slot;
    uint16_t kind;
    uint16_t cpu; // that the dispatcher is on, in SF_NOTICE_ENDING
    int64_t job, latency_ns, first_step_ns;
} sf_notice;

// The catalogue. Its offsets are from its own start, and texts end with a NUL.
typedef struct sf_catalogue_model {
    uint64_t name;
    uint64_t sizes; // of its inputs and then its outputs, as uint64_t; their sf_wire_tensors follow
    int64_t alone_ns;
    uint32_t input_count, output_count, term_count;
    uint32_t typical_terms; // a bit for each term of which a typical job has steps
    uint64_t term_names[SF_SLOT_TERMS];
} sf_catalogue_model;

typedef struct sf_wire_tensor {
    uint64_t name, type;
    int64_t rank, shape[SF_MOST_DIMENSIONS];
} sf_wire_tensor;

typedef struct sf_catalogue_header {
    uint64_t backend, execution, device, policy;
    uint32_t model_count;
    uint32_t most_buffers; // of any model
    sf_catalogue_model models[];
} sf_catalogue_header;

static inline const char *sf_catalogue_text(const sf_catalogue_header *catalogue, uint64_t offset) {
    return (const char *)catalogue + offset;
}

static inline const uint64_t *sf_catalogue_sizes(const sf_catalogue_header *catalogue,
                                                 uint32_t model) {
    return (const void *)((const char *)catalogue + catalogue->models[model].sizes);
}

// The bytes that a buffer takes in a slot, where a model's lie one after another.
static inline uint64_t sf_buffer_room(uint64_t bytes) {
    return (bytes + 255) & ~UINT64_C(255);
}

// Gives the addresses of a model's inputs and then its outputs, in the slot that starts at `slot`.
void sf_place_buffers(const sf_catalogue_header *catalogue, uint32_t model, char *slot,
                      void **buffers);

#endif
