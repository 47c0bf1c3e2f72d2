#include "suites/tests/faulty/tampering.h"

#include "impl/core/named.h"

namespace jagbench::faulty {
namespace {

class Tampered final : public Execution {
 public:
  Tampered(const Backend& base, Problem problem, Context context,
           std::function<void(const Call&)> run)
      : problem_(std::move(problem)),
        context_(std::move(context)),
        inner_(base.start(problem_, context_)),
        run_(std::move(run)) {}

  void load(const Values& inputs) override { inner_->load(inputs); }
  void plan() override { inner_->plan(); }
  void run() override { run_({*inner_, problem_, context_, ++calls_, memory_}); }
  Values inputs() const override { return inner_->inputs(); }
  Values outputs() const override { return inner_->outputs(); }
  std::optional<int64_t> launches() const override { return std::nullopt; }

 private:
  Problem problem_;
  Context context_;
  std::unique_ptr<Execution> inner_;
  std::function<void(const Call&)> run_;
  Values memory_;
  int calls_ = 0;
};

class Relauncher final : public Kernel {
 public:
  Relauncher(std::unique_ptr<Kernel> inner, std::function<bool(Relaunch&)> change)
      : inner_(std::move(inner)), change_(std::move(change)) {}

  void begin() override { inner_->begin(); }
  bool wants_another_round() override { return inner_->wants_another_round(); }
  void finish() override { inner_->finish(); }
  void launch(const Launch& launch) override {
    Relaunch changed{
        {launch.operands.begin(), launch.operands.end()}, launch.first_item, launch.items};
    if (change_(changed)) inner_->launch({changed.operands, changed.first_item, changed.items});
  }

 private:
  std::unique_ptr<Kernel> inner_;
  std::function<bool(Relaunch&)> change_;
};

}  // namespace

Backend tampered(std::string name, const std::string& base, std::function<void(const Call&)> run) {
  const Backend& inner = get_named(builtin_backends(), base, "backend");
  return {std::move(name), "broken on purpose", inner.why_unsupported,
          [&inner, run = std::move(run)](const Problem& problem, const Context& context) {
            return std::make_unique<Tampered>(inner, problem, context, run);
          }};
}

Backend relaunched(std::string name, const std::string& base,
                   const std::function<bool(Relaunch&)>& change) {
  const Backend& inner = get_named(builtin_backends(), base, "backend");
  // Problems point to their op, so the changed ones live as long as the backend.
  const auto ops = std::make_shared<std::vector<Op>>(builtin_ops());
  for (Op& op : *ops) {
    for (KernelFactory* factory : {&op.cpu_kernel, &op.cpu_backward}) {
      if (!*factory) continue;
      *factory = [make = *factory, change](const KernelSetup& setup) {
        return std::make_unique<Relauncher>(make(setup), change);
      };
    }
  }
  return {std::move(name), "broken on purpose", inner.why_unsupported,
          [&inner, ops](Problem problem, const Context& context) {
            problem.op = &get_named(*ops, problem.op->name, "op");
            return inner.start(problem, context);
          }};
}

Backend recomputed(std::string name,
                   std::function<std::vector<double>(const Call&, int64_t)> compute) {
  return tampered(std::move(name), "jagged", [compute = std::move(compute)](const Call& call) {
    call.inner.run();
    const Value y = call.output();
    for (int64_t item = 0; item < call.problem.batch(); ++item) {
      (y.is_ragged() ? y.tensor(item) : y.dense().select(0, item)).assign(compute(call, item));
    }
  });
}

}  // namespace jagbench::faulty
