#include "harness/measure/bench.h"

namespace jagbench {

Bench::Bench(const Catalog& catalog, BenchSetup setup)
    : setup_(std::move(setup)),
      reference_(catalog.reference(setup_.recipe.op)),
      problem_(problem_of(setup_.recipe, catalog.op(setup_.recipe.op), reference_)) {}

Context Bench::context() const {
  return {.allocator = Allocator({.card = card()}),
          .threads = {setup_.threads},
          .buckets = setup_.buckets,
          .measured = true};
}

int64_t Bench::overhead_bytes() const {
  // The inputs, and a copy of them, perhaps with holes, on its way into a backend's layout.
  double bytes = 0;
  for (const Operand& input : problem_.inputs) {
    const double handles = 512 * static_cast<double>(input.lengths.size());
    const double wide_copies = input.role == Role::shared ? 32 : 0;
    bytes += 2.25 * (static_cast<double>(input.bytes()) + handles) +
             wide_copies * static_cast<double>(input.elements());
  }
  // What the oracle keeps, and its working copies of the longest item or of a column of it.
  for (const Operand& output : problem_.outputs) {
    const auto elements = static_cast<double>(output.elements());
    bytes += output.role == Role::shared ? 32 * elements : 16 * std::min(elements, kOracleBudget);
  }
  const auto longest = static_cast<double>(problem_.lengths.longest());
  const Independent independent = reference_.independent_in(problem_.pass);
  if (independent == Independent::columns) bytes += 160 * longest;
  if (independent == Independent::neither || !reference_.whole_inputs.empty()) {
    // An op that does arithmetic keeps errors and magnitudes beside its stages.
    const double an_element = work_of(problem_).flops > 0 ? 320 : 96;
    const double rows = std::max(longest, static_cast<double>(problem_.largest_extent().across));
    bytes += an_element * rows * static_cast<double>(setup_.recipe.dim);
  }
  return static_cast<int64_t>(std::min(bytes, 0x1p62));
}

MemoryUse Bench::predict_memory(const Backend& backend) const {
  return Subject::predict_memory(backend, problem_, context(), setup_.timing, setup_.layout);
}

void Bench::make_expectation(uint64_t seed, double budget) {
  Recipe recipe = setup_.recipe;
  recipe.seed = seed;
  expectation_.reset();
  inputs_.clear();
  inputs_ = make_inputs(recipe, problem_, reference_);
  expectation_.emplace(problem_, reference_, inputs_, Terms::random, budget, seed);
}

double Bench::prepare(bool brief) {
  make_expectation(setup_.recipe.seed, brief ? kOracleBudget / 1024 : kOracleBudget);
  return expectation_->share();
}

void Bench::renew() { make_expectation(~setup_.recipe.seed, kOracleBudget / 32); }

std::optional<std::string> Bench::open(const Backend& backend) {
  subjects_.try_emplace(backend.name, backend, problem_, context(), setup_.timing, setup_.layout,
                        inputs_);
  auto fault = subject(backend).checked_call(inputs_, *expectation_);
  // A card's first call also sets up its libraries and tables, and is not the call that is timed.
  if (!fault && card() != nullptr) {
    if (setup_.graph) subject(backend).capture_graph();
    fault = subject(backend).checked_call(inputs_, *expectation_);
  }
  if (fault) subjects_.erase(backend.name);
  return fault;
}

std::optional<std::string> Bench::recheck(const Backend& backend) {
  subject(backend).replace_inputs(inputs_);
  auto fault = subject(backend).checked_call(inputs_, *expectation_);
  subjects_.erase(backend.name);
  return fault;
}

}  // namespace jagbench
