// Its own program, because it replaces malloc. The sanitizers do too, so they leave it out.
#include <atomic>
#include <cerrno>

#include "harness/worker/check/case.h"
#include "suites/tests/support.h"

namespace {
std::atomic<int64_t> allocations = 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-*): these names and signatures are glibc's.
extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);

#pragma GCC visibility push(default)
void* malloc(size_t size) noexcept { return ++allocations, __libc_malloc(size); }
void* calloc(size_t count, size_t size) noexcept {
  return ++allocations, __libc_calloc(count, size);
}
void* realloc(void* old, size_t size) noexcept { return ++allocations, __libc_realloc(old, size); }
void* memalign(size_t step, size_t size) noexcept {
  return ++allocations, __libc_memalign(step, size);
}
void* aligned_alloc(size_t step, size_t size) noexcept { return memalign(step, size); }
int posix_memalign(void** result, size_t step, size_t size) noexcept {
  return (*result = memalign(step, size)) != nullptr ? 0 : ENOMEM;
}
#pragma GCC visibility pop
}
// NOLINTEND(bugprone-reserved-identifier,readability-*)

namespace jagbench {
namespace {

template <class Body>
int64_t allocations_in(const Body& body) {
  const int64_t before = allocations;
  body();
  return allocations - before;
}

void expect_no_allocation(const Case& test, const Backend& backend, Layout layout) {
  Values inputs;
  for (size_t i = 0; i < test.problem->inputs.size(); ++i) {
    inputs.push_back(
        present(test.problem->inputs[i], &test.given->inputs[i], layout, default_allocator()));
  }
  const auto execution = backend.start(*test.problem, {.threads = {3}});
  execution->load(inputs);
  ASSERT_GT(allocations_in([&] { execution->plan(); }), 0) << "malloc is not being watched";
  // OpenMP makes its team at the first fork.
  execution->run();
  EXPECT_EQ(allocations_in([&] { execution->run(); }), 0)
      << test.problem->op->name << " on " << backend.name << ", " << name_of(layout);
}

TEST(Run, AllocatesNothing) {
  const Catalog catalog;
  for (const Op& op : catalog.ops) {
    for (const DType dtype : {DType::f32, DType::bf16}) {
      const Pass pass = op.has(Pass::train) ? Pass::train : Pass::forward;
      const Case test =
          make_case(catalog, {.op = op.name,
                              .dtype = catalog.reference(op.name).variants.front().dtype_for(dtype),
                              .pass = pass,
                              .lengths = Lengths({900, 0, 3, 40}),
                              .dim = 70});
      for (const Backend& backend : catalog.backends) {
        if (!is_tested_on(backend, *test.problem)) continue;
        for (const Layout layout : {Layout::contiguous, Layout::transposed, Layout::strided})
          expect_no_allocation(test, backend, layout);
      }
    }
  }
}

}  // namespace
}  // namespace jagbench
