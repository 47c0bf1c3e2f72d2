#include "harness/cli/commands.h"

#include <CLI/CLI.hpp>

#include "harness/cli/command_table.h"
#include "harness/cli/listing.h"
#include "harness/model/text/text_file.h"
#include "harness/supervisor/sizes/size_source.h"
#include "harness/supervisor/workers/plugin_proxies.h"
#include "suites/embedded.h"

namespace jagbench {
namespace {

using Choices = std::vector<std::string>;

struct ShellScript {
  std::string name;
  const char* text;
};

/// They ask the program, so that they never go stale.
const std::vector<ShellScript>& shell_scripts() {
  static const std::vector<ShellScript> all{
      {"bash", R"sh(_jagbench() {
  mapfile -t COMPREPLY < <("${1/#\~/$HOME}" --complete "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
  # To bash, an equals sign ends a word.
  COMPREPLY=("${COMPREPLY[@]#*=}")
}
complete -o default -F _jagbench jagbench
)sh"},
      {"zsh", R"sh(_jagbench() {
  local -a found=(${(f)"$(${~words[1]} --complete "${words[1,CURRENT]}" 2>/dev/null)"})
  compadd -a found || _files
}
compdef _jagbench jagbench
)sh"},
      {"fish", R"sh(complete -c jagbench -a '(jagbench --complete (commandline -cp) 2>/dev/null)'
)sh"}};
  return all;
}

Choices values_of_flag(const Catalog& catalog, const std::string& flag) {
  if (flag == "--format") return {kExportFormats.begin(), kExportFormats.end()};
  if (flag == "--order") return order_names();
  if (flag == "--sampler") return sampler_names();
  const auto setting = std::ranges::find(settings(), flag, &Setting::flag);
  if (setting == settings().end()) return {};
  if (setting->names_sources()) return SizeSource::builtin_names();
  return setting->domain.choices ? setting->domain.choices(with_plugins(catalog, {})) : Choices();
}

Choices operands_of(const std::string& command) {
  if (command == "list") return list_topics();
  if (command == "sweep" || command == "gate") return names_of(embedded_sweeps());
  if (command == "sizes") return SizeSource::builtin_names();
  if (command == "completion") return names_of(shell_scripts());
  return {};
}

/// Each after the part of `word` that is done: a flag and its equals sign, or a list so far.
Choices continuing(const std::string& word, Choices choices) {
  const std::string done = word.substr(0, word.find_last_of("=,") + 1);
  for (std::string& choice : choices) choice.insert(0, done);
  return choices;
}

Choices choices_after(const Catalog& catalog, const Choices& words, const std::string& word) {
  if (words.size() < 2 || words[1] == "help")
    return word.starts_with('-') ? Choices{"--help", "--version"} : names_of(commands());
  const Command* command = find_named(commands(), words[1]);
  if (command == nullptr) return {};
  CLI::App app;
  Invocation unused;
  command->declare_in(app, unused);
  const bool has_value = word.starts_with("--") && word.find('=') != std::string::npos;
  const std::string flag = has_value ? word.substr(0, word.find('=')) : words.back();
  const CLI::Option* option = flag.starts_with("--") ? app.get_option_no_throw(flag) : nullptr;
  if (option != nullptr && option->get_items_expected_min() > 0)
    return continuing(word, values_of_flag(catalog, flag));
  return word.starts_with('-') ? flags_of(app) : operands_of(command->name);
}

}  // namespace

std::vector<std::string> completions_of(const Catalog& catalog, const std::string& line) {
  Choices words;
  for (const std::string_view word : split(line, ' ')) words.emplace_back(word);
  const std::string last = words.back();
  words.pop_back();
  std::erase(words, "");
  Choices choices = choices_after(catalog, words, last);
  std::erase_if(choices, [&](const std::string& choice) { return !choice.starts_with(last); });
  return choices;
}

int completion_command(const Catalog& /*catalog*/, const Invocation& invocation) {
  if (invocation.operands.size() != 1) refuse("completion takes one of bash, zsh and fish");
  if (invocation.json) refuse("--json does not apply to completion");
  fmt::print("{}", get_named(shell_scripts(), invocation.operands[0], "shell").text);
  return kExitOk;
}

}  // namespace jagbench
