#include "impl/kernels/cpu/parallel.h"

#include <omp.h>

#include "impl/kernels/cpu/stores.h"

namespace jagbench::cpu::detail {

void fork_join(int threads, int parts, void (*call)(const void*, int), const void* body) {
  publish_streamed_stores();
  // Always the whole team, even for fewer parts: OpenMP allocates when a team's size changes.
#pragma omp parallel num_threads(threads)
  for (int part = omp_get_thread_num(); part < parts; part += omp_get_num_threads()) {
    call(body, part);
    publish_streamed_stores();
  }
}

}  // namespace jagbench::cpu::detail
