// Launches a job's next slice before the policy asks for it, behind a gate that a store from the
// host opens. If the policy then asks, that store is the whole launch.
//
// A closed gate blocks its hardware queue, and its slice cannot be taken back. So a gate opens by
// itself soon after the slice before it completes. That slice was enqueued earlier, and so waits
// only for earlier gates: no order of launches can deadlock.
#ifndef SF_GPU_BACKEND_CUDA_AHEAD_H
#define SF_GPU_BACKEND_CUDA_AHEAD_H

#include "gpu_backend/cuda/programs.h"
#include "gpu_backend/cuda/streams.h"

typedef struct sf_ahead sf_ahead;

// The programs and the streams outlive the result.
sf_ahead *sf_ahead_open(const sf_programs *programs, sf_gpu_streams *streams, sf_error *error);

// Call it before each launch. If the slice was launched ahead, `found` is set and the stream's last
// mark follows it. Otherwise the stream is ready for it.
bool sf_ahead_claim(sf_ahead *ahead, const sf_launch *launch, sf_gpu_stream *stream, bool *found,
                    sf_error *error);

// Call it while there is nothing else to do. It launches at most one slice, and opens old gates.
bool sf_ahead_tend(sf_ahead *ahead, int64_t now_ns, sf_error *error);

// The batch on this replica will launch no more. Opens its gate, since the host may now sleep.
void sf_ahead_abandon(sf_ahead *ahead, int32_t program, int32_t replica);

// Opens every gate, and warns if slices ran before the policy chose them.
void sf_ahead_finish(sf_ahead *ahead, const sf_warnings *warnings);

void sf_ahead_close(sf_ahead *ahead);

#endif
