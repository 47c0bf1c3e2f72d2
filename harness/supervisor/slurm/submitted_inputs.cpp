#include "harness/supervisor/slurm/submitted_inputs.h"

#include "harness/model/text/text_file.h"
#include "harness/supervisor/results/open_file.h"
#include "harness/supervisor/results/stored_run.h"

namespace jagbench::slurm {

SubmittedInputs::SubmittedInputs(const SpecText& spec, const Plan& plan, const Json& plugins)
    : json_{{"spec", spec.text}, {"sizes", Json::array()}, {"plugins", plugins}} {
  for (const std::string& name : plan.source_names())
    json_["sizes"].push_back(printable(plan.source(name).identity()));
}

SubmittedInputs::SubmittedInputs(const std::filesystem::path& file) {
  const std::string text = read_text_file(file);
  with_context(printable(file.string()), [&] {
    json_ = parse_json(text);
    if (!json_.is_object() || !json_["spec"].is_string()) refuse("it holds no spec");
  });
}

void SubmittedInputs::save(const std::filesystem::path& file) const {
  replace_file(file, dump(json_, 2) + '\n');
}

SpecText SubmittedInputs::spec(const std::string& name) const {
  return {name, string_of(json_["spec"])};
}

void SubmittedInputs::require_unchanged_in(const SubmittedInputs& now) const {
  if (json_.value("sizes", Json()) != now.json_["sizes"])
    refuse("a size file has changed since the jobs were submitted");
  if (const auto other = which_plugin_differs(json_, now.json_))
    refuse("the jobs were submitted with {}", *other);
}

}  // namespace jagbench::slurm
