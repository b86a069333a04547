// Streams and the hardware queues that they share. A queue hands on its slices in order, so one
// that waits for its stream blocks all behind it, and so does the signal after a running one.
#ifndef SF_SIM_QUEUES_H
#define SF_SIM_QUEUES_H

#include "sim/slice.h"

typedef struct sf_hardware_queue {
    sf_slice_list waiting;
    int64_t slices;   // that have not ended
    bool held;        // by a signal
    int64_t clock_ns; // its next slice begins no earlier
} sf_hardware_queue;

typedef struct sf_stream {
    int64_t slices;           // that have not ended
    sf_hardware_queue *queue; // of those
    sf_slice_list withheld;   // ended, and not yet reported
    bool busy;
    int64_t free_ns; // its next slice begins no earlier
} sf_stream;

typedef struct sf_queues {
    const sf_device *device;
    sf_hardware_queue *queues;
    sf_stream *streams;
    int32_t queue_count, next_queue;
    int64_t busy_streams;
} sf_queues;

// False if memory runs out. Free it either way.
bool sf_queues_init(sf_queues *queues, const sf_device *device, int32_t queue_count,
                    int64_t stream_count);

void sf_queues_free(sf_queues *queues);

// Each gives the queue that may now have slices to hand on.
sf_hardware_queue *sf_queues_add(sf_queues *queues, sf_sim_slice *slice);
sf_hardware_queue *sf_queues_end(sf_queues *queues, const sf_sim_slice *slice, int64_t now_ns);

// Takes out the queue's first slice if nothing holds it back. It begins at the queue's clock.
sf_sim_slice *sf_queues_next(sf_queues *queues, sf_hardware_queue *queue);

#endif
