#include "harness/model/tensor_json.h"

#include <cmath>

#include "harness/model/text/numbers.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

constexpr int64_t kLargestWhole = int64_t{1} << 53;

double parse_element(const Json& json, DType dtype) {
  if (!is_float(dtype)) {
    const bool byte = dtype == DType::u8;
    return static_cast<double>(
        parse_whole(dump(json), byte ? 0 : -kLargestWhole, byte ? 255 : kLargestWhole));
  }
  if (json.is_number()) return json.get<double>();
  if (json == "inf") return HUGE_VAL;
  if (json == "-inf") return -HUGE_VAL;
  if (json == "nan") return NAN;
  refuse(R"({} is not a number, "inf", "-inf" or "nan")", quote(dump(json)));
}

ParsedValues::Numbers parse_tensor(const Json& json, DType dtype) {
  require_keys(json, "field", {"shape", "data", "dtype"});
  for (const char* key : {"shape", "data"}) {
    if (!json.contains(key)) refuse("the field {} is missing", quote(key));
  }
  ParsedValues::Numbers tensor{{}, dtype, {}};
  if (json.contains("dtype")) tensor.dtype = parse_dtype(string_of(json["dtype"]));
  const int64_t count = with_context("shape", [&] {
    for (const Json& size : list_of(json["shape"])) {
      tensor.shape.push_back(parse_whole(dump(size), 0, INT32_MAX));
    }
    return tensor.shape.product();
  });
  with_context("data", [&] {
    for (const Json& element : list_of(json["data"])) {
      tensor.data.push_back(parse_element(element, tensor.dtype));
    }
    if (std::ssize(tensor.data) != count) {
      refuse("the shape {} needs {} values, not {}", to_string(tensor.shape), count,
             tensor.data.size());
    }
  });
  return tensor;
}

ParsedValues::Entry parse_entry(const std::string& name, const Json& json, DType dtype) {
  if (!json.contains("items")) return {name, false, {parse_tensor(json, dtype)}};
  require_keys(json, "field", {"items"});
  ParsedValues::Entry entry{name, true, {}};
  with_context("items", [&] { list_of(json["items"]); });
  for (const Json& item : json["items"]) {
    entry.tensors.push_back(with_context(fmt::format("item {}", entry.tensors.size()),
                                         [&] { return parse_tensor(item, dtype); }));
  }
  return entry;
}

Json tensor_to_json(const Tensor& tensor, DType dtype) {
  Json json{{"shape", std::vector(tensor.shape().begin(), tensor.shape().end())},
            {"data", Json::array()}};
  if (tensor.dtype() != dtype) json["dtype"] = name_of(tensor.dtype());
  Json& data = json["data"];
  for (const double element : tensor.to_doubles()) {
    data.push_back(spelled_number(element));
  }
  return json;
}

}  // namespace

Values ParsedValues::build(bool wide) const {
  Values values;
  for (const Entry& entry : entries_) {
    std::vector<Tensor> tensors;
    tensors.reserve(entry.tensors.size());
    for (const Numbers& numbers : entry.tensors) {
      tensors.push_back(Tensor::of(numbers.shape, wide ? DType::f64 : numbers.dtype, numbers.data));
    }
    with_context(printable(entry.name), [&] {
      values.push_back(entry.ragged ? Value{entry.name, Ragged::list(std::move(tensors))}
                                    : Value{entry.name, tensors.front()});
    });
  }
  return values;
}

ParsedValues parse_values(const Json& json, DType dtype) {
  if (!json.is_object()) refuse("expected an object of tensors, got {}", quote(dump(json)));
  std::vector<ParsedValues::Entry> entries;
  for (const auto& entry : json.items()) {
    entries.push_back(with_context(printable(entry.key()),
                                   [&] { return parse_entry(entry.key(), entry.value(), dtype); }));
  }
  return ParsedValues(std::move(entries));
}

Json values_to_json(const Values& values, DType dtype) {
  Json json = Json::object();
  for (const Value& value : values) {
    Json tensors = Json::array();
    for (int64_t i = 0; i < value.tensor_count(); ++i)
      tensors.push_back(tensor_to_json(value.tensor(i), dtype));
    json[value.name] = value.is_ragged() ? Json{{"items", tensors}} : tensors[0];
  }
  return json;
}

std::optional<std::string> shape_difference(const Value& value, const Operand& operand) {
  if (value.is_ragged() != operand.is_ragged())
    return fmt::format("{} must be {}", operand.name, operand.is_ragged() ? "ragged" : "dense");
  if (operand.is_ragged() && value.tensor_count() != operand.lengths.size()) {
    return fmt::format("{} has {} items, not {}", operand.name, value.tensor_count(),
                       operand.lengths.size());
  }
  for (int64_t item = 0; item < value.tensor_count(); ++item) {
    const Dims got = value.tensor(item).shape();
    const Dims want = operand.is_ragged() ? operand.item_shape(item) : operand.shape;
    if (got != want) {
      return fmt::format("{}{} has the shape {}, not {}", operand.name,
                         operand.is_ragged() ? fmt::format(", item {},", item) : "", to_string(got),
                         to_string(want));
    }
  }
  return std::nullopt;
}

}  // namespace jagbench
