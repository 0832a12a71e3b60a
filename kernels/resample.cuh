// The spec that both resampling kernels take: a ResamplePass.
#pragma once
#include "batch.cuh"

struct alignas(8) Span {
    int first, count;
};

struct ResampleSpec : Spec {
    u64 spans, weights;  // for each output, a Span and `weights_per_output` weights
    int weights_per_output;
    int horizontal;
    int offset;  // of the first source row (horizontal) or column (vertical) that is read
    int origin;  // from which the spans count
};
