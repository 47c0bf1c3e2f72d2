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

}  // namespace

Backend tampered(std::string name, const std::string& base, std::function<void(const Call&)> run) {
  const Backend& inner = get_named(builtin_backends(), base, "backend");
  return {std::move(name), "broken on purpose", inner.why_unsupported,
          [&inner, run = std::move(run)](const Problem& problem, const Context& context) {
            return std::make_unique<Tampered>(inner, problem, context, run);
          }};
}

}  // namespace jagbench::faulty
