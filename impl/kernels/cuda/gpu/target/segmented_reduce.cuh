#pragma once

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/tabulate_output_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_segmented_reduce.cuh>

#include "impl/kernels/cuda/gpu/runtime.h"

namespace jagbench::cuda {

/// The seam over cub::DeviceSegmentedReduce::Reduce, with functions of an index for its iterators:
/// `output(s, the reduction of input(i) for i in [begin(s), end(s)))`. With a null `workspace` it
/// only sets `bytes`.
template <class Input, class Output, class Bound, class Merge, class Value>
void segmented_reduce(void* workspace, size_t& bytes, Input input, Output output, int64_t segments,
                      Bound begin, Bound end, Merge merge, Value initial) {
  const auto each = [](auto function) {
    return thrust::make_transform_iterator(thrust::counting_iterator<int64_t>(0), function);
  };
  if (workspace != nullptr) ++driver::launches;
  driver::check(cub::DeviceSegmentedReduce::Reduce(
                    workspace, bytes, each(input),
                    thrust::tabulate_output_iterator<Output, thrust::use_default, int64_t>(output),
                    segments, each(begin), each(end), merge, initial, driver::stream()),
                "cub::DeviceSegmentedReduce::Reduce");
}

}  // namespace jagbench::cuda
