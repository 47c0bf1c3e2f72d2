#include <algorithm>
#include <cmath>
#include <filesystem>
#include <stdexcept>
#include <utility>

#include "harness/cli/advice_output.h"
#include "harness/cli/advise_subjects.h"
#include "harness/cli/commands.h"
#include "harness/cli/output_files.h"
#include "harness/cli/progress.h"
#include "harness/model/text/numbers.h"
#include "harness/supervisor/advise/search.h"
#include "harness/supervisor/advise/survey.h"
#include "harness/supervisor/results/run_folder.h"
#include "harness/supervisor/workers/plugin_proxies.h"

namespace jagbench {
namespace {

constexpr double kOpBudgetSeconds = 30;
/// Importing PyTorch and loading a model can take half of an op's budget.
constexpr double kModelBudgetSeconds = 60;

/// What is measured depends on how fast the machine is, so a run cannot be taken up again.
void require_unused(const std::filesystem::path& folder) {
  std::error_code error;
  for (const char* file : {kHeaderFile, kResultsFile}) {
    if (std::filesystem::exists(folder / file, error))
      refuse("{} holds a run already; choose another --out", quote(folder.string()));
  }
  std::filesystem::create_directories(folder, error);
  if (error) refuse("cannot write {}: {}", quote(folder.string()), error.message());
}

template <class Enum>
Enum parse_flag(const char* flag, const char* what, const std::string& text) {
  return with_context(
      flag, [&] { return static_cast<Enum>(choice_index(what, text, all_names<Enum>())); });
}

/// All but what the subject says.
advise::Question question_of(const Invocation& invocation) {
  advise::Question question{.ranks = invocation.rank_count(),
                            .budgets = invocation.token_budgets()};
  if (invocation.order) question.order = parse_flag<Order>("--order", "order", *invocation.order);
  for (const std::string& name : listed_values(invocation.samplers))
    question.samplers.push_back(parse_flag<Sampler>("--sampler", "sampler", name));
  if (!question.budgets.empty() && !question.samplers.empty() &&
      std::ranges::none_of(question.samplers, takes_tokens))
    refuse("--tokens applies only to the samplers token-budget and packed");
  return question;
}

void add_subject(const AdviceSubject& subject, const Invocation& invocation,
                 advise::Question& question) {
  if (!invocation.order && subject.axes().pass != Pass::forward) question.order = Order::shuffled;
  for (const Sampler sampler : question.samplers) {
    if (!respects(sampler, question.order))
      refuse("--sampler {} cannot keep to --order {}", name_of(sampler), name_of(question.order));
  }
  question.seed = subject.axes().seed;
  question.batch = subject.batch();
  question.baseline = subject.baseline();
  if (!question.samplers.empty() && !invocation.settings.at("batch").empty())
    question.counts = {question.batch};
}

advise::Advice measure(AdviceSubject& subject, const advise::Question& question,
                       const advise::TimeBudget& time_budget, bool& failed) {
  Progress progress("s");
  const auto total = static_cast<size_t>(std::ceil(time_budget.budget()));
  advise::Survey survey(subject.runner(), subject.dataset(), question);
  const advise::SearchOutcome outcome = search(survey, time_budget, [&](const std::string& next) {
    progress.update(std::min(static_cast<size_t>(time_budget.spent()), total - 1), total, next);
  });
  const std::vector<Cell> rejected = survey.rejected();
  const auto fault =
      std::ranges::find_if(rejected, [&](const Cell& cell) { return subject.fails_for(cell); });
  failed = fault != rejected.end();
  if (rejected.size() == survey.subject().candidates.size()) {
    const Cell& cell = failed ? *fault : rejected.front();
    const std::string why = fmt::format("nothing was measured; {}: {}", cell.backend, cell.reason);
    if (failed) throw std::runtime_error(why);
    refuse("{}", why);
  }

  advise::Advice advice = advice_from(survey, outcome);
  subject.complete(advice);
  const Axes& axes = subject.axes();
  advise::Advice::Circumstances& measured = advice.measured;
  measured.sizes = axes.sizes;
  measured.device = axes.device;
  measured.dtype = axes.dtype;
  measured.pass = axes.pass;
  measured.threads = axes.threads;
  measured.budget = time_budget.budget();
  measured.seconds = time_budget.spent();
  return advice;
}

}  // namespace

int advise_command(const Catalog& built_in, const Invocation& invocation) {
  const advise::TimeBudget time_budget(
      invocation.budget
          ? with_context("--budget", [&] { return parse_positive(*invocation.budget, 1e7); })
      : invocation.model ? kModelBudgetSeconds
                         : kOpBudgetSeconds);
  advise::Question question = question_of(invocation);
  require_room_for_code(invocation.code);
  const Catalog catalog = invocation.model ? built_in : with_plugins(built_in, invocation.plugins);
  const auto subject =
      invocation.model ? model_subject(catalog, invocation) : op_subject(catalog, invocation);
  add_subject(*subject, invocation, question);
  if (!invocation.out.empty()) require_unused(invocation.out);

  bool failed = false;
  const advise::Advice advice = measure(*subject, question, time_budget, failed);
  const Json json = advice_json(advice);
  fmt::print("{}", invocation.json ? dump(json) + '\n' : advice_text(advice));
  if (!invocation.out.empty()) subject->keep(invocation.out, json);
  if (!invocation.code.empty()) {
    if (!advice.plan) refuse("--code: no plan fits in memory, so none was written");
    write_output("--code", invocation.code,
                 plan_code(advice, question.seed, subject->code_of(advice.plan->backend)));
  }
  if (failed) return kExitFailed;
  subject->require_all_measured(advice);
  return kExitOk;
}

}  // namespace jagbench
