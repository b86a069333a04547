// Feeds a token model that runs for real: writes each step's inputs, and keeps the tokens that the
// step gives. A prompt is random tokens, which depend only on its job's number.
//
// A step's tokens form one row: those of the decoding jobs, then the chunks of prompts, then
// padding. For a size of T tokens, J jobs and P pieces, the inputs are these arrays in this order.
// python/sofrito/_token_engine.py reads them.
//
//   ids, positions, places   T each   a token, its position in its job, and its place in the cache
//   last_tokens              J        where in the row each job of the batch ends
//   decode_starts            J + 1    where a decoding job's range of the cache starts
//   decode_lengths           J        the tokens there, with the new one; 0 past the decoding jobs
//   piece_tokens             P + 1    where in the row each piece starts, and where the last ends
//   piece_starts             P + 1    where its job's range starts
//   piece_lengths            P        the tokens there, up to the piece's last; 0 for padding
#ifndef SF_POLICIES_CORE_STEP_INPUTS_H
#define SF_POLICIES_CORE_STEP_INPUTS_H

#include "policies/core/state.h"

// For the step that this batch takes. It fills in `sequences->io`. False if memory runs out.
bool sf_step_inputs_write(sf_sequences *sequences, const batch_record *batch,
                          const sf_step_size *size);

// The step has completed, and the job in this row is about to count its new token.
void sf_step_output_take(const sf_sequences *sequences, sf_sequence *job, int32_t row);

#endif
