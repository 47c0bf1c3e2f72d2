#include "harness/model/protocol.h"

#include "harness/model/text/json.h"

namespace jagbench {

Json input_spec_to_json(const InputSpec& input_spec) {
  return {{"op", input_spec.op},
          {"variant", input_spec.variant},
          {"params", params_to_json(input_spec.params)},
          {"dtype", name_of(input_spec.dtype)},
          {"pass", name_of(input_spec.pass)},
          {"lengths", input_spec.lengths.values()},
          {"dim", input_spec.dim},
          {"pattern", input_spec.pattern},
          {"seed", input_spec.seed},
          {"widths", input_spec.widths ? Json(input_spec.widths->values()) : Json()},
          {"heads", input_spec.heads},
          {"kv_heads", input_spec.kv_heads},
          {"table_rows", input_spec.table_rows},
          {"device", name_of(input_spec.device)}};
}

InputSpec input_spec_from_json(const Json& json) {
  const auto lengths = [&](const char* key) {
    return Lengths(json.at(key).get<std::vector<int64_t>>());
  };
  return {.op = json.at("op"),
          .variant = json.at("variant"),
          .params = params_from_json(json.at("params")),
          .dtype = parse_dtype(string_of(json.at("dtype"))),
          .pass = parse_pass(string_of(json.at("pass"))),
          .lengths = lengths("lengths"),
          .dim = json.at("dim"),
          .pattern = json.at("pattern"),
          .seed = json.at("seed"),
          .widths = json.at("widths").is_null() ? std::nullopt : std::optional(lengths("widths")),
          .heads = json.at("heads"),
          .kv_heads = json.at("kv_heads"),
          .table_rows = json.at("table_rows"),
          .device = parse_device(json.value("device", "cpu"))};
}

}  // namespace jagbench
