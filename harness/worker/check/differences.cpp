#include "harness/worker/check/differences.h"

#include "impl/core/named.h"

namespace jagbench {

Values gradients_by_differences(const Problem& problem, const Reference& reference,
                                const Values& inputs) {
  constexpr double kStep = 1e-5;
  const Problem forward = forward_of(problem);
  const Value& grad_y = get_named(inputs, "grad_y", "input");
  Values gradients;
  for (const Operand& operand : problem.outputs) {
    const Value& input =
        get_named(inputs, operand.name.substr(std::string_view("grad_").size()), "input");
    const Value& gradient = gradients.emplace_back(allocate_as_list(operand, default_allocator()));
    for (int64_t item = 0; item < input.tensor_count(); ++item) {
      const Tensor tensor = input.tensor(item);
      for (int64_t i = 0; i < tensor.elements(); ++i) {
        double& element = tensor.data_as<double>()[i];
        const double original = element;
        const auto loss_at = [&](double value) {
          element = value;
          return Expectation(forward, reference, inputs).dot(grad_y);
        };
        gradient.tensor(item).data_as<double>()[i] =
            (loss_at(original + kStep) - loss_at(original - kStep)) / (2 * kStep);
        element = original;
      }
    }
  }
  return gradients;
}

}  // namespace jagbench
