#include "harness/cli/cli.h"

#include <CLI/CLI.hpp>
#include <cstdio>

#include "harness/cli/commands.h"
#include "harness/plugins/stand_ins.h"
#include "harness/results/build_info.h"
#include "harness/sweep/settings.h"
#include "harness/worker/protocol.h"
#include "harness/worker/python.h"
#include "harness/worker/serve.h"

namespace jagbench {
namespace {

struct Command {
  std::string name;
  std::string summary;
  std::string example;
  void (*declare)(CLI::App& app, Invocation& invocation);
  int (*run)(const Catalog& catalog, const Invocation& invocation);
};

/// A flag that may be repeated, with one value each time.
CLI::Option* add_repeated(CLI::App& app, const std::string& flag, std::vector<std::string>& values,
                          const std::string& help) {
  const auto keep = [&values](const CLI::results_t& given) {
    values = given;
    return true;
  };
  return app.add_option(flag, keep, help)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void add_setting(CLI::App& app, Invocation& invocation, const Setting& setting, bool with_default) {
  const bool shown = with_default && !setting.fallback.empty();
  add_repeated(app, setting.flag(), invocation.settings[setting.name],
               setting.help + (shown ? fmt::format(" (default: {})", setting.fallback) : ""))
      ->type_name(setting.is_axis ? "LIST" : "VALUE");
}

void add_plugin_flag(CLI::App& app, Invocation& invocation) {
  add_repeated(app, "--plugin", invocation.plugins,
               "Load backends and ops from a shared object or a .py file")
      ->type_name("FILE");
}

void declare_list(CLI::App& app, Invocation& invocation) {
  app.add_option("WHAT", invocation.operands, "ops, backends, devices, workloads or sweeps");
  add_repeated(app, "--device", invocation.settings["device"],
               "With cuda, the JSON of backends has those that need it too")
      ->type_name("LIST");
  add_plugin_flag(app, invocation);
}

void declare_check(CLI::App& app, Invocation& invocation) {
  add_repeated(app, "--case", invocation.case_files,
               "Run a case file instead of the built-in cases")
      ->type_name("FILE");
  for (const char* name :
       {"op", "backend", "device", "dtype", "pass", "layout", "threads", "seed", "timeout"}) {
    const Setting& setting = get_named(settings(), name, "setting");
    add_setting(app, invocation, setting, !setting.is_axis);
  }
  add_plugin_flag(app, invocation);
  app.add_flag("--large", invocation.large, "Run batches past 2^31 elements instead; needs 16 GB");
  app.add_option("--junit", invocation.junit, "Also write JUnit XML")->type_name("FILE");
  app.add_option("--save", invocation.save,
                 "Where shrunk failures go (default: " + invocation.save + ")")
      ->type_name("DIR");
}

void add_cell_flags(CLI::App& app, Invocation& invocation, std::string_view left_out) {
  for (const Setting& setting : settings()) {
    if (setting.name != left_out) add_setting(app, invocation, setting, true);
  }
  add_repeated(app, "--param", invocation.params, "A parameter, for the ops that take it")
      ->type_name("NAME=JSON");
  add_plugin_flag(app, invocation);
}

void declare_sweep(CLI::App& app, Invocation& invocation) {
  app.add_option("SPEC", invocation.operands, "A built-in sweep or a JSON file; flags override it");
  app.add_option("--out", invocation.out, "The run's folder; an unfinished run in it is completed")
      ->type_name("DIR");
  add_cell_flags(app, invocation, "");
}

void add_judging_flags(CLI::App& app, Invocation& invocation) {
  app.add_flag("--strict", invocation.strict, "Exit 3 if a cell is inconclusive");
  app.add_option("--markdown", invocation.markdown, "Also write a short summary, worst first")
      ->type_name("FILE");
  app.add_option("--junit", invocation.junit, "Also write JUnit XML")->type_name("FILE");
}

/// One that may be given as empty, which is then refused.
CLI::Option* add_optional(CLI::App& app, const std::string& flag, std::optional<std::string>& value,
                          const std::string& help) {
  return app.add_option_function<std::string>(
      flag, [&value](const std::string& given) { value = given; }, help);
}

void declare_gate(CLI::App& app, Invocation& invocation) {
  app.add_option("SPEC", invocation.operands,
                 "A built-in sweep or a JSON file (default: ci, or the plug-in's ops)");
  add_optional(app, "--base", invocation.base,
               "An executable that runs the other jagbench (default: this one)")
      ->type_name("COMMAND");
  add_repeated(app, "--base-plugin", invocation.base_plugins,
               "What the base loads in place of --plugin")
      ->type_name("FILE");
  add_optional(app, "--budget", invocation.budget,
               "Seconds for measuring suspects further (default: 60)")
      ->type_name("VALUE");
  add_judging_flags(app, invocation);
  add_optional(app, "--inject", invocation.inject,
               "Add this much work, as in 10%, to a cell that --seed chooses")
      ->type_name("VALUE");
  app.add_flag("--calibrate", invocation.calibrate,
               "Measure the gate's error rates on this machine");
  add_optional(app, "--runs", invocation.runs, "For --calibrate: runs of each kind (default: 10)")
      ->type_name("VALUE");
  add_cell_flags(app, invocation, "baseline");
}

void declare_compare(CLI::App& app, Invocation& invocation) {
  app.add_option("DIR", invocation.operands, "The base's run, and then the new one");
  add_setting(app, invocation, get_named(settings(), "threshold", "setting"), true);
  add_judging_flags(app, invocation);
}

void declare_export(CLI::App& app, Invocation& invocation) {
  app.add_option("DIR", invocation.operands, "A folder that a sweep wrote");
  app.add_option("--format", invocation.format, kExportFormats)->type_name("NAME");
}

void declare_report(CLI::App& app, Invocation& invocation) {
  app.add_option("DIR", invocation.operands, "Folders that sweeps wrote");
  app.add_option("--out", invocation.out, "Where to write (default: report.html in the first DIR)")
      ->type_name("FILE");
  app.add_option("--figures", invocation.figures,
                 "Also save each plot as PDF, SVG and PNG, with its data as CSV")
      ->type_name("DIR");
  for (const Setting& setting : settings()) {
    if (!setting.is_axis && setting.name != "baseline") continue;
    // Here an axis filters what is drawn, so a sweep's default does not apply.
    Setting filter = setting;
    filter.help = filter.help.substr(0, filter.help.find(" (default: "));
    add_setting(app, invocation, filter, false);
  }
}

const std::vector<Command>& commands() {
  static const std::vector<Command> all{
      {"list", "Say what there is", "list backends", declare_list, list_command},
      {"check", "Compare backends with the oracle", "check --op softmax,sum --backend jagged",
       declare_check, check_command},
      {"sweep", "Check, then measure, every cell",
       "sweep --op softmax --sizes ud-ewt --batch 256 --out runs/softmax", declare_sweep,
       sweep_command},
      {"report", "Write one self-contained HTML file", "report runs/softmax", declare_report,
       report_command},
      {"gate", "Time this build against another, turn by turn, and judge",
       "gate ci --base old/bin/jagbench", declare_gate, gate_command},
      {"compare", "Judge two stored runs", "compare runs/before runs/after", declare_compare,
       compare_command},
      {"export", "Write a run in another tool's format", "export runs/softmax --format csv",
       declare_export, export_command},
  };
  return all;
}

void refuse_leftovers(const CLI::App& app, const std::string& command) {
  for (const std::string& extra : app.remaining()) {
    if (extra == "--") continue;
    if (!extra.starts_with('-'))
      refuse("{} takes no argument {}{}", command, quote(extra),
             command == "check" ? "; a case file follows --case" : "");
    std::vector<std::string> flags;
    for (const CLI::Option* option : app.get_options()) {
      for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
    }
    refuse_unknown("flag", extra.substr(0, extra.find('=')), flags);
  }
}

int run_command(const Command& command, const std::vector<std::string>& arguments,
                const Catalog& catalog) {
  Invocation invocation;
  invocation.arguments = arguments;
  CLI::App app(command.summary, "jagbench " + command.name);
  app.allow_extras();
  app.footer("Example: jagbench " + command.example);
  command.declare(app, invocation);
  app.add_flag("--json", invocation.json, "Print one JSON value on standard output");
  try {
    // CLI11 takes the arguments last first.
    app.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend() - 2));
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", app.help());
    return kExitOk;
  } catch (const CLI::ArgumentMismatch& error) {
    refuse_leftovers(app, command.name);
    const std::string message = error.what();
    refuse("{} takes exactly one value", message.substr(0, message.find(':')));
  } catch (const CLI::ParseError& error) {
    refuse_leftovers(app, command.name);
    refuse("{}", error.what());
  }
  refuse_leftovers(app, command.name);
  return command.run(with_plugins(catalog, invocation.plugins), invocation);
}

std::string usage() {
  std::string text =
      "Checks and measures ways of batching variable-size tensors.\n\n"
      "Usage: jagbench COMMAND [OPTIONS]\n\n";
  for (const Command& command : commands()) {
    text += fmt::format("  {:9}{}\n", command.name, command.summary);
  }
  return text +
         "\n'jagbench COMMAND --help' says more. Start with: jagbench sweep quick --out DIR\n";
}

int dispatch(const std::vector<std::string>& arguments, const Catalog& catalog) {
  if (arguments.size() < 2) {
    fmt::print(stderr, "{}", usage());
    return kExitBadInput;
  }
  const std::string& first = arguments[1];
  if (first == "help" && arguments.size() > 2)
    return dispatch({arguments[0], arguments[2], "--help"}, catalog);
  if (first == "--help" || first == "-h" || first == "help") {
    fmt::print("{}", usage());
  } else if (first == "--version") {
    fmt::print("jagbench {} ({})\n", build_info().version, build_info().commit);
  } else if (first == kWorkerCommand) {
    take_socket_from_input();
    if (arguments.size() > 2)
      become_python(python_worker_command({arguments.begin() + 2, arguments.end()}));
    serve(catalog);
  } else if (first.starts_with('-')) {
    refuse("unknown flag {}; the nearest is {}, and a command's own flags go after it",
           quote(first), quote(nearest_choice(first, {"--help", "--version"})));
  } else {
    return run_command(get_named(commands(), first, "command"), arguments, catalog);
  }
  return kExitOk;
}

int complain(const std::exception& error, int status) {
  std::fflush(stdout);
  std::fprintf(stderr, "jagbench: %s\n", printable(error.what()).c_str());
  return status;
}

}  // namespace

int run_cli(const std::vector<std::string>& arguments, const Catalog& catalog) {
  try {
    const int status = dispatch(arguments, catalog);
    if (std::fflush(stdout) != 0) refuse("cannot write to standard output");
    return status;
  } catch (const InputError& error) {
    return complain(error, kExitBadInput);
  } catch (const std::exception& error) {
    return complain(error, kExitFailed);
  }
}

}  // namespace jagbench
