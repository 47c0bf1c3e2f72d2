#include "harness/model/case_file.h"

#include "harness/model/tensor_json.h"
#include "harness/model/text/text_file.h"
#include "impl/plugins/op_options.h"

namespace jagbench {
namespace {

constexpr int64_t kMostOutputElements = int64_t{1} << 27;
constexpr int64_t kMostRepeats = 1'000'000;

/// Calls `read(json[key])`, naming the field in any refusal.
template <class Read>
auto field(const Json& json, const char* key, const Read& read) {
  if (!json.contains(key)) refuse("the field {} is missing", quote(key));
  return with_context(key, [&] { return read(json[key]); });
}

std::string text_field(const Json& json, const char* key, const std::string& otherwise) {
  return json.contains(key) ? field(json, key, string_of) : otherwise;
}

std::vector<Json> documents_of(std::string_view text) {
  const auto lines = split(text, '\n');
  const auto is_blank = [](std::string_view line) {
    return trim(line).empty() || trim(line).starts_with("//");
  };
  const auto first = std::ranges::find_if_not(lines, is_blank);
  if (first == lines.end()) return {};
  if (!trim(*first).starts_with('{') || !Json::accept(*first, /*ignore_comments=*/true)) {
    const Json whole = parse_json(text);
    return whole.is_array() ? std::vector<Json>(whole.begin(), whole.end())
                            : std::vector<Json>(1, whole);
  }
  std::vector<Json> documents;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (is_blank(lines[i])) continue;
    documents.push_back(
        with_context(fmt::format("line {}", i + 1), [&] { return parse_json(lines[i]); }));
  }
  return documents;
}

StoredCase store(const Json& json, const std::string& file, size_t number) {
  const bool named = json.is_object() && json.contains("name") && json["name"].is_string();
  StoredCase stored;
  stored.name = named ? string_of(json["name"]) : fmt::format("{}, case {}", file, number);
  stored.place =
      fmt::format("{}, case {}", file, named ? quote(stored.name) : std::to_string(number));
  with_context(stored.place, [&] {
    require_keys(json, "field",
                 {"name", "op", "dtype", "pass", "params", "inputs", "expect", "expect_error",
                  "repeats", "other_lengths"});
    stored.op = field(json, "op", string_of);
    stored.dtype = name_of(parse_dtype(text_field(json, "dtype", "f32")));
    stored.pass = text_field(json, "pass", "forward");
    parse_pass(stored.pass);
  });
  stored.json = dump(json);
  return stored;
}

FollowUp follow_up_of(const Json& json) {
  const auto count = [](const Json& repeats) -> int64_t {
    if (!repeats.is_number_integer() || repeats < 0 || repeats > kMostRepeats)
      refuse("expected a whole number from 0 to {}, got {}", kMostRepeats, dump(repeats));
    return repeats;
  };
  return {json.contains("repeats") ? field(json, "repeats", count) : 0,
          json.contains("other_lengths") && field(json, "other_lengths", bool_of)};
}

Values stated_outputs_of(const Json& json, const Problem& problem) {
  return field(json, "expect", [&](const Json& expect) {
    require_keys(expect, "output", names_of(problem.outputs));
    if (expect.empty()) refuse("it names no output; leave it out for the oracle to judge");
    Values values = parse_values(expect, DType::f64).as_written();
    // With no items the inputs may not show how wide an empty output is, and any width is right.
    std::erase_if(values, [&](const Value& value) {
      return problem.batch() == 0 && !value.is_ragged() && value.dense().elements() == 0;
    });
    for (const Value& value : values) {
      const auto difference =
          shape_difference(value, get_named(problem.outputs, value.name, "output"));
      if (difference) refuse("{}", *difference);
    }
    return values;
  });
}

}  // namespace

FollowUp FollowUp::of(Judge judge) {
  // More than a counter of one byte holds. A fault in one call of 100 shows 19 times in 20.
  constexpr int64_t kManyCalls = 300;
  return {judge == Judge::many_calls ? kManyCalls : 0, judge == Judge::other_lengths};
}

std::vector<StoredCase> read_case_file(const std::filesystem::path& path) {
  const std::string text = read_text_file(path);
  const std::string file = printable(path.string());
  std::vector<StoredCase> cases;
  for (const Json& json : with_context(file, [&] { return documents_of(text); })) {
    cases.emplace_back(store(json, file, cases.size() + 1)).file = path.string();
  }
  if (cases.empty()) refuse("{} holds no case", quote(path.string()));
  return cases;
}

ParsedCase parse_case(const Catalog& catalog, const Json& json) {
  const Op& op = catalog.op(field(json, "op", string_of));
  const DType dtype = parse_dtype(text_field(json, "dtype", "f32"));
  const Params params =
      json.contains("params") ? field(json, "params", params_from_json) : Params{};
  const ParsedValues inputs =
      field(json, "inputs", [&](const Json& values) { return parse_values(values, dtype); });
  const Pass pass = parse_pass(text_field(json, "pass", "forward"));
  const bool expect_error = json.contains("expect_error") && field(json, "expect_error", bool_of);
  if (expect_error && json.contains("expect"))
    refuse("'expect' and 'expect_error' cannot both be given");
  // A misspelt input is refused too, but that is not the error that the case is about.
  std::vector<std::string> known = names_of(op.inputs);
  if (pass != Pass::forward) known.emplace_back("grad_y");
  field(json, "inputs", [&](const Json& values) { require_keys(values, "input", known); });

  ParsedCase test;
  test.expect_error = expect_error;
  try {
    Values rounded = inputs.rounded();
    test.example = {make_problem(op, describe(rounded), params, pass), std::move(rounded)};
  } catch (const InputError& error) {
    if (!expect_error) refuse("inputs: {}", error.what());
  }
  if (expect_error) return test;

  for (const Operand& output : test.example->problem.outputs) {
    if (output.elements() > kMostOutputElements)
      refuse("{} would have {} elements; the most is {}", output.name, output.elements(),
             kMostOutputElements);
  }
  test.follow_up = follow_up_of(json);
  if (json.contains("expect")) {
    test.stated_outputs = stated_outputs_of(json, test.example->problem);
    test.inputs_as_written = inputs.as_written();
  }
  return test;
}

std::string case_text(const std::string& name, const Problem& problem, const Values& inputs,
                      const FollowUp& follow_up) {
  Json json{{"name", name},
            {"op", problem.op->name},
            {"dtype", name_of(problem.dtype())},
            {"pass", name_of(problem.pass)},
            {"params", params_to_json(without_unused_options(*problem.op, problem.params))},
            {"inputs", values_to_json(inputs, problem.dtype())}};
  if (follow_up.repeats > 0) json["repeats"] = follow_up.repeats;
  if (follow_up.other_lengths) json["other_lengths"] = true;
  return dump(json);
}

}  // namespace jagbench
