#include "harness/supervisor/results/junit.h"

#include <map>

#include "harness/model/text/json.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

std::string escaped(const std::string& text) {
  // XML has no way to write most control characters, nor bytes that are not UTF-8.
  const std::string clean = printable(string_of(Json::parse(dump(text))));
  std::string xml;
  for (const char c : clean) {
    const bool markup = c == '&' || c == '<' || c == '>' || c == '"';
    xml += markup ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
    // Nor U+FFFE and U+FFFF, which become the replacement character.
    if (xml.ends_with("\xef\xbf\xbe") || xml.ends_with("\xef\xbf\xbf")) xml.back() = '\xbd';
  }
  return xml;
}

struct Tally {
  std::string body;
  size_t tests = 0;
  size_t failures = 0;
  size_t skipped = 0;

  void count(JUnitCase::Result result) {
    ++tests;
    failures += result == JUnitCase::Result::failed ? 1 : 0;
    skipped += result == JUnitCase::Result::skipped ? 1 : 0;
  }
  std::string element(const char* tag, const std::string& name) const {
    return fmt::format(
        "<{0} name=\"{1}\" tests=\"{2}\" failures=\"{3}\" errors=\"0\" "
        "skipped=\"{4}\">\n{5}</{0}>\n",
        tag, escaped(name), tests, failures, skipped, body);
  }
};

std::string element_of(const JUnitCase& test) {
  const std::string start =
      fmt::format(R"(<testcase classname="{}" name="{}")", escaped(test.group), escaped(test.name));
  if (test.result == JUnitCase::Result::passed) return start + "/>\n";
  return fmt::format("{0}><{1} message=\"{2}\">{3}</{1}></testcase>\n", start,
                     test.result == JUnitCase::Result::failed ? "failure" : "skipped",
                     escaped(test.message), escaped(test.detail));
}

}  // namespace

std::string junit_xml(const std::vector<JUnitCase>& cases) {
  std::map<std::string, Tally> suites;
  Tally all;
  for (const JUnitCase& test : cases) {
    suites[test.suite].body += element_of(test);
    suites[test.suite].count(test.result);
    all.count(test.result);
  }
  for (const auto& [name, suite] : suites) all.body += suite.element("testsuite", name);
  return "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n" + all.element("testsuites", "jagbench");
}

}  // namespace jagbench
