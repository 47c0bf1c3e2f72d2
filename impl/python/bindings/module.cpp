// jagbench._native: `call` for jagbench.ops, and `batches` for jagbench.batches. _native.pyi
// describes it.
#include <nanobind/nanobind.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <omp.h>

#include <algorithm>
#include <exception>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <span>
#include "impl/backends/call.h"
#include "impl/core/error.h"
#include "impl/core/named.h"
#include "impl/kernels/constant_weight.h"
#include "impl/python/bindings/arrays.h"
#include "impl/sampling/samplers.h"

namespace jagbench::python {
namespace {

namespace nb = nanobind;

Ragged list_of(nb::handle arrays, int ragged_dim, bool writable) {
  std::vector<Tensor> items;
  for (const nb::handle array : arrays) {
    try {
      items.push_back(borrow(array, writable));
    } catch (const InputError& error) {
      refuse("item {}: {}", items.size(), error.what());
    }
  }
  return Ragged::list(std::move(items), default_allocator(), ragged_dim);
}

std::variant<Tensor, Ragged> data_of(nb::handle given, bool writable) {
  if (!nb::isinstance<nb::tuple>(given)) return borrow(given, writable);
  const nb::object first = given[0];
  const nb::object second = given[1];
  if (nb::isinstance<nb::list>(first)) return list_of(first, nb::cast<int>(second) + 1, writable);
  // A copy, or another thread could change them once they have been checked.
  const auto copy_of = [](const char* name, nb::handle indices) {
    return with_context(name, [&] { return contiguous_copy(borrow(indices, false)); });
  };
  const Tensor offsets = copy_of("offsets", second);
  const Tensor lengths = nb::len(given) > 2 ? copy_of("lengths", nb::object(given[2])) : Tensor();
  return Ragged::packed(borrow(first, writable), offsets, lengths);
}

nb::object object_of(const Value& value, Framework framework) {
  if (!value.is_ragged()) return lend(value.dense(), framework);
  const Ragged& batch = value.ragged();
  if (batch.is_packed()) {
    const auto* offsets = batch.offsets().data_as<const int64_t>();
    int64_t longest = 0;
    for (int64_t i = 0; i < batch.size(); ++i)
      longest = std::max(longest, offsets[i + 1] - offsets[i]);
    return nb::make_tuple(lend(batch.values(), framework), lend(batch.offsets(), framework),
                          longest);
  }
  nb::list items;
  for (const Tensor& item : batch.members()) items.append(lend(item, framework));
  return items;
}

Params params_of(const Op& op, const nb::dict& given) {
  Params params;
  for (const auto& [key, value] : given) {
    const auto name = nb::cast<std::string>(key);
    if (!nb::try_cast(value, params[name])) {
      throw nb::type_error(
          fmt::format("{}: {} cannot be {}", op.name, name, nb::repr(value).c_str()).c_str());
    }
  }
  return params;
}

// A capsule holds a constant weight, and not a class, since nanobind would report the instances
// that are still alive at exit as leaks.
using SharedWeight = std::shared_ptr<ConstantWeight>;
constexpr const char* kWeightCapsule = "jagbench.constant_weight";

nb::capsule new_constant() {
  return {new SharedWeight(std::make_shared<ConstantWeight>()), kWeightCapsule,
          [](void* held) noexcept { delete static_cast<SharedWeight*>(held); }};
}

const SharedWeight& constant_in(nb::handle capsule) {
  const void* held = PyCapsule_GetPointer(capsule.ptr(), kWeightCapsule);
  if (held == nullptr) throw nb::python_error();
  return *static_cast<const SharedWeight*>(held);
}

nb::dict call_op(const std::string& backend, const std::string& name, const nb::dict& arrays,
                 const nb::dict& params, const std::set<std::string>& updated, bool torch,
                 int threads, bool backward, const nb::dict& constants) {
  const Op& op = get_named(builtin_ops(), name, "op");
  CallOptions options{.params = params_of(op, params),
                      .pass = backward ? Pass::backward : Pass::forward};
  options.context.threads.count = threads;
  for (const auto& [input, capsule] : constants) {
    if (op.has_weights)
      options.context.constants[nb::cast<std::string>(input)] = constant_in(capsule);
  }
  Values inputs;
  for (const auto& entry : arrays) {
    const auto input = nb::cast<std::string>(entry.first);
    inputs.push_back({input, with_context(fmt::format("{}: {}", name, input), [&] {
                        return data_of(entry.second, updated.contains(input));
                      })});
  }
  const Values outputs = [&] {
    const nb::gil_scoped_release unlocked;
    return call(get_named(builtin_backends(), backend, "backend"), op, inputs, options);
  }();
  nb::dict results;
  for (const Value& output : outputs) {
    if (!updated.contains(output.name))
      results[output.name.c_str()] = object_of(output, torch ? Framework::torch : Framework::numpy);
  }
  return results;
}

std::set<std::string> differentiable_ops() {
  std::set<std::string> names;
  for (const Op& op : builtin_ops()) {
    if (op.has(Pass::backward)) names.insert(op.name);
  }
  return names;
}

nb::bytes bytes_of(const std::vector<int64_t>& numbers) {
  return nb::bytes(numbers.data(), numbers.size() * sizeof(int64_t));
}

nb::tuple batches_of_rank(const nb::bytes& lengths, const std::string& sampler, int64_t size,
                          const std::string& order, int64_t ranks, size_t rank, uint64_t seed,
                          uint64_t epoch) {
  const Sampling sampling{static_cast<Sampler>(choice_index("sampler", sampler, sampler_names())),
                          size, static_cast<Order>(choice_index("order", order, order_names())),
                          ranks, seed};
  const std::span numbers(static_cast<const int64_t*>(lengths.data()),
                          lengths.size() / sizeof(int64_t));
  std::vector<int64_t> items;
  std::vector<int64_t> offsets{0};
  {
    const nb::gil_scoped_release unlocked;
    const Batches batches = make_batches(numbers, sampling, epoch);
    for (size_t batch = rank; batch < batches.size(); batch += static_cast<size_t>(ranks)) {
      items.insert(items.end(), batches[batch].begin(), batches[batch].end());
      offsets.push_back(std::ssize(items));
    }
  }
  return nb::make_tuple(bytes_of(items), bytes_of(offsets));
}

bool sampler_takes_tokens(const std::string& sampler) {
  return takes_tokens(static_cast<Sampler>(choice_index("sampler", sampler, sampler_names())));
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const OutOfMemory& error) {
    PyErr_SetString(PyExc_MemoryError, error.what());
  }
}

}  // namespace

NB_MODULE(_native, module) {
  nb::register_exception_translator(translate);
  module.def("call", call_op);
  module.def("new_constant", new_constant);
  module.def("constant_bytes", [](nb::handle capsule) { return constant_in(capsule)->bytes(); });
  module.def("differentiable_ops", differentiable_ops);
  module.def("batches", batches_of_rank);
  module.def("takes_tokens", sampler_takes_tokens);
  module.def("default_threads", [] { return omp_get_max_threads(); });
}

}  // namespace jagbench::python
