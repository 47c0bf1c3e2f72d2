#include "harness/model/axes.h"

#include "harness/model/machine.h"

namespace jagbench {
namespace {

Domain device_domain() {
  Domain domain = domains::one_of("device", all_names<Device>(), 2);
  domain.parse = [](const Catalog& /*catalog*/, const std::string& typed) {
    // By its spelling the nearest would be the cpu.
    if (typed == "gpu") refuse("unknown device 'gpu'; the nearest is 'cuda'");
    return Json(parse_device(typed));
  };
  domain.choices = [](const Catalog& /*catalog*/) { return Names{"cpu", "cuda"}; };
  return domain;
}

/// All but the type of indices.
Names data_dtype_names() {
  Names names = float_dtype_names();
  names.push_back(name_of(DType::u8));
  return names;
}

/// A stored value has one number for each name. A spec may have lists, which a plan multiplies out.
Domain shape_domain() {
  const Domain size = domains::whole(1);
  return {{{"type", "object"},
           {"additionalProperties", {{"anyOf", {size.schema, domains::list_of(size, 1).schema}}}}},
          "an object of whole numbers",
          [size](const Json& value) {
            return value.is_object() && std::all_of(value.begin(), value.end(), size.holds);
          }};
}

/// An exclusion may name only some of a cell's sizes.
Member<Axes> shape_member() {
  Member<Axes> member(&Axes::shape);
  member.equals = [](const Axes& axes, const std::any& value) {
    const auto& named = std::any_cast<const std::optional<NamedSizes>&>(value);
    return named && axes.shape ? std::ranges::includes(*axes.shape, *named) : named == axes.shape;
  };
  return member;
}

std::vector<Axis> common_axes() {
  using namespace domains;
  using enum Axis::Scope;
  using Level = Axis::Level;
  return {
      {"op", &Axes::op, catalogued("op", [](const Catalog& all) { return names_of(all.ops); }),
       "Ops (default: all)"},
      {"backend", &Axes::backend,
       catalogued("backend", [](const Catalog& all) { return names_of(all.backends); }),
       "Backends (default: the strategies but block-masked, and those of plug-ins)"},
      {"device", &Axes::device, device_domain(), "cpu or cuda; in check also cuda-sim", "cpu"},
      {"dtype", &Axes::dtype, one_of("dtype", data_dtype_names()),
       "f64, f32, bf16 or f16; for images u8, their default, or f32", "f32"},
      {"pass", &Axes::pass, one_of("pass", all_names<Pass>()),
       "forward, backward, or train for both", "forward"},
      {"layout", &Axes::layout, one_of("layout", all_names<Layout>(), kTimedLayouts),
       "contiguous, transposed or holes; in check also packed, offset, strided, expanded",
       "contiguous"},
      {"timing", &Axes::timing, one_of("timing", all_names<Timing>()),
       "op, or end-to-end: from a list of tensors and back", "op"},
      {"weights", &Axes::weights, one_of("weights", all_names<Weights>()),
       "changing, or constant to let a backend prepare them once, in a forward pass", "changing",
       constant_weights},
      {"l2", &Axes::l2, one_of("l2", all_names<L2>()),
       "On cuda: warm, or cold for a flush before each call", "warm", gpu},
      {"launch", &Axes::launch, one_of("launch", all_names<LaunchMode>()),
       "On cuda: stream, or graph to replay a CUDA graph", "stream", gpu},
      {"sizes", &Axes::sizes, text(),
       "Generators, workloads, files, folders, quoted globs, - for standard input, decode:SOURCE, "
       "mixed:SOURCE, or a batch such as 2q2k_32q1s1k",
       "lognormal"},
      {"sizes_kind", &Axes::sizes_kind, one_of("kind", {"generator", "workload", "file"}),
       "Where the sizes came from", "", everywhere, Level::plan},
      {"batch", &Axes::batch, count_or_all(10'000'000, [] { return Json("all"); }),
       "Items in a batch, or all", "64"},
      {"fill", &Axes::target_fill, positive(1),
       "For generators: real rows over padded rows (default: near 0.5)", "", generators,
       Level::grid, "target_fill"},
      {"rows", &Axes::target_rows, whole(1, int64_t{1} << 40),
       "For generators: rows, pixels or elements in the whole batch (default: 128 rows an item)",
       "", generators, Level::grid, "target_rows"},
      {"dim", &Axes::dim, whole(1, int64_t{1} << 30), "Elements in a row", "256"},
      {"kv_sizes", &Axes::kv_sizes, text(),
       "For an op with two lengths, such as attention: the second's sizes (default: the first's)",
       "", some_ops},
      {"shape", shape_member(), shape_domain(),
       "For a plug-in's op: a size that it has as an axis, as in V=1000,32000", "", some_ops},
      {"threads", &Axes::threads, count_or_all(1024, [] { return Json(this_machine().cores); }),
       "Threads, or all. On a GPU only check takes them: above 1 means tiny tiles", "all"},
      {"params", &Axes::params, object(), "For the ops that take them", "", everywhere,
       Level::plan},
      {"buckets", &Axes::buckets, whole(1, 4096), "Most buckets for bucketed", "8", everywhere,
       Level::sweep},
      {"seed", &Axes::seed, whole(0, (int64_t{1} << 53) - 1),
       "Seed of the sizes, the values and the order of turns", "0", everywhere, Level::sweep},
  };
}

Axis axis_for(const SizeAxis& declared) {
  using Count = std::optional<int64_t>;
  const Member<Axes> member(
      std::type_identity<Count>(),
      [&declared](const Axes& axes) {
        const auto found = axes.size_axes.find(declared.name);
        return found != axes.size_axes.end() ? Count(found->second) : std::nullopt;
      },
      [&declared](Axes& axes, const Count& value) {
        axes.size_axes.erase(declared.name);
        if (value) axes.size_axes[declared.name] = *value;
      });
  return {.name = declared.name,
          .member = member,
          .domain = domains::whole(1, declared.most),
          .help = declared.help,
          .scope = Axis::Scope::some_ops,
          .declared = &declared};
}

std::vector<Axis> with_declared_axes(std::vector<Axis> axes) {
  for (const Reference& reference : builtin_references()) {
    for (const Variant& variant : reference.variants) {
      for (const SizeAxis& declared : variant.sizes.axes) {
        if (find_named(axes, declared.name) == nullptr)
          axes.insert(std::ranges::find(axes, "kv_sizes", &Axis::name), axis_for(declared));
      }
    }
  }
  return axes;
}

}  // namespace

const std::vector<Axis>& all_axes() {
  static const std::vector<Axis> axes = with_declared_axes(common_axes());
  return axes;
}

const Axis& axis_of(const Member<Axes>& member) {
  return *std::ranges::find(all_axes(), member.identity,
                            [](const Axis& axis) { return axis.member.identity; });
}

void to_json(Json& json, const BatchCount& batch) {
  json = batch.items ? Json(*batch.items) : Json("all");
}

void from_json(const Json& json, BatchCount& batch) {
  batch.items = json == "all" ? std::nullopt : std::optional(json.get<int64_t>());
}

void to_json(Json& json, const Axes& axes) {
  for (const Axis& axis : all_axes()) json[axis.key] = axis.member.get(axes);
}

void from_json(const Json& json, Axes& axes) {
  for (const Axis& axis : all_axes())
    read_key(json, axis.key, axis.domain, axis.member.is_nullable, axis.member, axes);
}

}  // namespace jagbench
