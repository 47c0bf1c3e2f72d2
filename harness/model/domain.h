#pragma once

#include <functional>
#include <string>

#include "harness/model/catalog.h"
#include "harness/model/text/json.h"

namespace jagbench {

/// The values that an axis, a setting or a result's field may have.
struct Domain {
  /// The JSON Schema of one value.
  Json schema;
  /// For messages, as in "a number above 0".
  std::string description;
  /// Whether a stored result may have the value.
  std::function<bool(const Json&)> holds;
  /// From a value as a user types it to its stored form. It refuses a bad one.
  std::function<Json(const Catalog&, const std::string&)> parse = nullptr;
  /// For a shell's completion.
  std::function<Names(const Catalog&)> choices = nullptr;
};

namespace domains {

Domain text();
Domain boolean();
Domain object();
Domain whole(int64_t least = 0, int64_t most = int64_t{1} << 62);
/// A count from 1, or "all", which is stored as `all()`.
Domain count_or_all(int64_t most, Json (*all)());
Domain positive(double most = 1e300);
Domain not_negative();
Domain list_of(const Domain& element, size_t fewest);
/// Sweeps have only the first `swept` of the names; `check` takes them all.
Domain one_of(const std::string& what, const Names& names, size_t swept = SIZE_MAX);
/// An op or a backend. A stored result may name one that this build lacks.
Domain catalogued(const std::string& what, std::function<Names(const Catalog&)> names);

}  // namespace domains

/// A member of `Owner` of any type, so that one table can describe them all.
template <class Owner>
struct Member {
  std::function<Json(const Owner&)> get;
  std::function<void(Owner&, const Json&)> set;
  /// Equal for two that are the same member.
  const void* identity = nullptr;

  Member() = default;

  template <class T>
  Member(T Owner::*member)
      : get([member](const Owner& owner) { return Json(owner.*member); }),
        set([member](Owner& owner, const Json& value) { value.get_to(owner.*member); }),
        identity(&(blank().*member)) {}

  /// Whether the member is a `std::optional`.
  bool is_nullable() const { return get(blank()).is_null(); }

  static const Owner& blank() {
    static const Owner owner{};
    return owner;
  }
};

/// Sets `member` from the key of a stored object. It may be absent or null if `may_lack`.
template <class Owner>
void read_key(const Json& json, const std::string& key, const Domain& domain, bool may_lack,
              const Member<Owner>& member, Owner& owner) {
  const auto value = json.find(key);
  if (may_lack && (value == json.end() || value->is_null())) return;
  if (value == json.end()) refuse("\"{}\" is missing", key);
  if (!domain.holds(*value))
    refuse("\"{}\" must be {}, not {}", key, domain.description,
           printable(dump(*value).substr(0, 60)));
  with_context(key, [&] { member.set(owner, *value); });
}

}  // namespace jagbench
