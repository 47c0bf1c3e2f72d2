#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "harness/cli/advise_subjects.h"
#include "harness/supervisor/results/stored_sizes.h"
#include "harness/supervisor/run/records.h"
#include "impl/core/named.h"

namespace jagbench {
namespace {

/// Refuses a flag that only an op can heed.
void require_model_flags(const Invocation& invocation) {
  std::set<std::string> heeded{"backend", "baseline",   "batch",  "device", "dtype",
                               "fill",    "max_memory", "pass",   "rows",   "seed",
                               "sizes",   "threads",    "timeout"};
  heeded.insert(kSizeSettings.begin(), kSizeSettings.end());
  for (const auto& [name, texts] : invocation.settings) {
    if (!texts.empty() && !heeded.contains(name))
      refuse("{} does not go with --model", setting_named(name).flag());
  }
  if (!invocation.params.empty() || !invocation.plugins.empty())
    refuse("{} does not go with --model", invocation.params.empty() ? "--plugin" : "--param");
}

class ModelSubject final : public AdviceSubject {
 public:
  ModelSubject(const Catalog& catalog, Invocation invocation) : model_(invocation.model.value()) {
    if (model_.empty()) refuse("--model: there is no value");
    require_model_flags(invocation);
    Names ways = invocation.take_ways();
    const Names baseline = std::exchange(invocation.settings["baseline"], {});
    const Overrides flags = advice_flags(catalog, invocation);
    require_one_reading(flags.settings);
    axes_ = single_axes(catalog, flags);

    runner_.emplace(model_, axes_, flags.settings);
    const auto& all_ways = runner_->description().ways;
    baseline_ = !baseline.empty()                           ? baseline.back()
                : find_named(all_ways, "padded") != nullptr ? "padded"
                                                            : all_ways.at(0).name;
    if (ways.empty()) ways = names_of(all_ways);
    ways.push_back(baseline_);
    runner_->choose_among(ways);
    read_sizes(flags);
    header_ = bare_header(invocation.arguments, axes_.seed);
    header_.spec = {"advise", ""};
  }

  advise::BatchRunner& runner() override { return runner_.value(); }

  void complete(advise::Advice& advice) const override {
    const auto& versions = runner_.value().description().versions;
    advice.measured.model = model_;
    advice.measured.versions.insert(versions.begin(), versions.end());
    advice.measured.unit = is_users_file() ? advice.measured.unit : "tokens";
    advice.measured.kernels = {is_users_file() ? std::filesystem::path(model_).filename().string()
                                               : "PyTorch"};
    if (!is_users_file() &&
        std::ranges::count(advice.candidates, "jagged", &advise::Advice::Option::backend) > 0)
      advice.measured.kernels.emplace_back("jagbench");
  }

  advise::WayCode code_of(const std::string& backend) override {
    return runner_.value().code_of(backend);
  }

  void keep(const std::string& folder, const Json& advice) const override {
    keep_advice(folder, header_, advice, {});
    store_sizes(source_.value(), folder);
  }

  /// That a stock model cannot be packed in some way is an answer, and nobody's fault.
  bool fails_for(const Cell& rejected) const override {
    return is_fault(rejected.status.value()) &&
           (is_users_file() || rejected.status != Status::wrong);
  }

 private:
  bool is_users_file() const { return runner_.value().is_users_file(); }

  void read_sizes(const Overrides& flags) {
    const advise::ModelRunner::Description& model = runner_.value().description();
    Settings settings = flags.settings;
    settings.tokenizer_for_texts = model.tokenizer;
    SizeSource& source = source_.emplace(axes_.sizes, settings);
    require_size_settings_used(flags.settings, {{axes_.sizes, source}});
    if (!source.offers(ItemKind::lengths()))
      refuse("a model takes lengths, but {} holds {}", quote(axes_.sizes), source.holds().name);
    if (source.is_generator()) source = with_generated_batch(source, axes_);
    if (const int64_t most = model.max_length.value_or(INT64_MAX); source.largest() > most) {
      if (!source.holds_texts()) {
        refuse(
            "the longest item has {} tokens, and the model takes {}; if you truncate, give "
            "--max-length {}",
            source.largest(), most, most);
      }
      source.truncate(axes_.sizes, most, "the model's limit");
    }
    set_data(source, source.stored());
  }

  std::string model_;
  std::optional<advise::ModelRunner> runner_;
  std::optional<SizeSource> source_;
  RunHeader header_;
};

}  // namespace

std::unique_ptr<AdviceSubject> model_subject(const Catalog& catalog, const Invocation& invocation) {
  return std::make_unique<ModelSubject>(catalog, invocation);
}

}  // namespace jagbench
