// Errors and limits. test_chat_template.py compares the language itself with transformers.

#include <gtest/gtest.h>

#include <random>

#include "support/expect_error.h"
#include "text/jinja/json_reader.h"
#include "text/jinja/template.h"

namespace tokenmill::jinja {
namespace {

constexpr Limits kSmall = {.steps = 100'000, .text_bytes = 50'000, .memory_bytes = 1'000'000};

std::string render(std::string_view source, std::string_view variables = "{}") {
  return Template(source, "t").render(read_json(variables, "variables").as_dict(), kSmall);
}

void expect_error(std::string_view source, std::string_view part) {
  EXPECT_TRUE(fails_with(part, [&] { render(source); })) << source.substr(0, 200);
}

std::string repeated(std::string_view text, int count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

// A template that sets `ns.x` to `first`, then to `next` a number of times, then prints `result`.
std::string iterated(std::string_view first, std::string_view next, int times,
                     std::string_view result = "1") {
  return formatted(
      "{{% set ns = namespace(x={}) %}}"
      "{{% for i in range({}) %}}{{% set ns.x = {} %}}{{% endfor %}}{{{{ {} }}}}",
      first, times, next, result);
}

TEST(Jinja, RendersItsVariables) {
  EXPECT_EQ(render("{% for k, v in d.items() %}\n{{ k }}={{ v | tojson }};{% endfor %}",
                   R"({"d": {"z": [1, 2.0, null], "a": "é<"}})"),
            R"(z=[1, 2.0, null];a="é<";)");
}

TEST(Jinja, NeverEvaluatesAVariablesText) {
  EXPECT_EQ(render("{{ text }}", R"({"text": "{{ 1 + 1 }}{% if"})"), "{{ 1 + 1 }}{% if");
}

TEST(Jinja, LocatesErrorsInCharacters) {
  expect_error("a\r\néé {{ 1 + }}", "t, line 2, column 11: expected an expression, but found '}}'");
  expect_error("{% macro m() %}\n {{ 1 // 0 }}{% endmacro %}{{ m() }}",
               "line 2, column 7: division by zero");
  expect_error("\n\n{{ raise_exception('No ' ~ 1) }}", "line 3, column 4: No 1");
  expect_error("ab\xE2z", "line 1, column 3: the text is not valid UTF-8");
}

TEST(Jinja, ExplainsBadSyntax) {
  expect_error("{{ 1", "column 1: '{{' is never closed");
  expect_error("{# note", "the comment is never closed");
  expect_error("{% raw %}", "'raw' is never closed");
  expect_error("{{ 'a }}", "column 4: the string is never closed");
  expect_error("{{ '\\ud800' }}", "U+D800 is not a character");
  expect_error("{{ a ? b }}", "unexpected character '?'");
  expect_error("{{ [1 2] }}", "expected ',' or ']'");
  expect_error("{% if a %}", "expected 'endif', but the template ends");
  expect_error("{% if a %}{% endfor %}", "expected 'endif', but found 'endfor'");
  expect_error("{% endif %}", "'endif' belongs to no open block");
  expect_error("{% for a in b %}{% macro m() %}{% break %}", "'break' is not inside a loop");
}

TEST(Jinja, ExplainsBadOperations) {
  expect_error("{{ user.name }}", "cannot get 'name' from the undefined 'user'");
  expect_error("{{ 'a' + none }}", "cannot apply '+' to a string and none");
  expect_error("{{ 2 ** 64 }}", "does not fit in 64 bits");
  expect_error("{{ 'a' | replace('a') }}", "'replace' needs the argument 'new'");
  expect_error("{{ 'a' | trim(side=1) }}", "unexpected argument 'side'");
  expect_error("{% set a, b = [1] %}", "cannot unpack 1 values into 2 names");
}

TEST(Jinja, NamesWhatItDoesNotSupport) {
  expect_error("{% include 'other' %}", "column 4: the tag 'include' is not supported");
  expect_error("{{ 1 | xmlattr }}", "column 8: the filter 'xmlattr' is not supported");
  expect_error("{{ 1 is escaped }}", "the test 'escaped' is not supported");
  expect_error("{{ 'a'.encode() }}", "'encode'");
  expect_error("{{ '%c' % 1 }}", "the format %c is not supported");
  expect_error("{{ '{:#x}'.format(1) }}", "the format :#x is not supported for an integer");
  expect_error(iterated("0", "loop", 1, "ns.x.depth"), "using 'loop' after its end");
  expect_error(
      "{% set ns = namespace() %}"
      "{% for i in [1] %}{% macro m() %}{% endmacro %}{% set ns.m = m %}{% endfor %}{{ ns.m() }}",
      "calling 'm' after the end of the block");
}

TEST(Jinja, RefusesDeepSyntax) {
  for (const char* opening : {"(", "[", "-", "not ", "f(", "a[", "{1:", "1 if 1 else "}) {
    const std::string braces = repeated("}", *opening == '{' ? 1000 : 0);
    expect_error("{{ " + repeated(opening, 1000) + braces + " }}", "levels deep");
  }
  expect_error(repeated("{% if 1 %}", 1000), "levels deep");
  expect_error("{% set " + repeated("(", 1000) + " %}", "levels deep");
  for (const char* link : {"+1", ".a", "|d", "<1", " if 1", "()"}) {
    expect_error("{{ a" + repeated(link, 1000) + " }}", "chains more than the limit");
  }
  EXPECT_EQ(render("{{ 0" + repeated("+1", 250) + " }}"), "250");
  expect_error(std::string(kMaxTemplateBytes + 1, 'a'), "the limit is 1048576");
}

TEST(Jinja, EndsRunawayRecursion) {
  expect_error("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "levels deep");
  expect_error("{% macro m(a=m()) %}{% endmacro %}{{ m() }}", "levels deep");
  expect_error("{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}", "levels deep");
  expect_error("{% macro m() %}{% call m() %}{{ caller }}{% endcall %}{% endmacro %}{{ m() }}",
               "levels deep");
  expect_error("{{ 'a' | map(" + repeated("'map', ", 1000) + ") }}", "at most 8 arguments");
  for (const char* next : {"[ns.x]", "{1: ns.x}", "[ns.x.count]"}) {
    expect_error(iterated("[]", next, 1000), "a value nests more than");
  }
}

TEST(Jinja, EndsRunawayWork) {
  expect_error("{% set r = range(1000) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}",
               "limit of 100000 steps");
  expect_error(iterated("[]", "[ns.x, ns.x]", 100, "ns.x == ns.x"), "steps");
  expect_error("{{ 'a' * 5000 ~ 'b' in 'a' * 10000 }}", "steps");
  expect_error("{{ range(10 ** 9) }}", "limit of 100000 items");
}

TEST(Jinja, EndsRunawayGrowth) {
  expect_error("{% for i in range(99) %}{{ 'a' * 999 }}{% endfor %}", "limit of 50000 bytes");
  expect_error("{{ 'ab' * 10 ** 18 }}", "limit of 50000 bytes");
  expect_error(iterated("'a'", "ns.x ~ ns.x", 100), "limit of 50000 bytes");
  expect_error(iterated("[]", "[ns.x, ns.x]", 100, "ns.x | tojson"), "limit of 50000 bytes");
  for (const char* wide :
       {"'%999999999d' % 1", "'{:999999999}'.format(1)", "''.center(10 ** 18)"}) {
    expect_error(formatted("{{{{ {} }}}}", wide), "limit of 50000 bytes");
  }
  for (const char* large : {"[1] * 10 ** 18", "[1] | batch(10 ** 18, 0)", "[] | slice(10 ** 18)"}) {
    expect_error(formatted("{{{{ {} }}}}", large), "bytes of memory");
  }
  expect_error(iterated("[1]", "ns.x + ns.x", 100), "bytes of memory");
  expect_error(iterated("0", "namespace(a=ns.x, b=1, c=2)", 3000), "bytes of memory");
}

TEST(Jinja, GivesBackTheMemoryOfDroppedValues) {
  EXPECT_EQ(render(iterated("'a' * 10000", "ns.x ~ ''", 150, "ns.x | length")), "10000");
}

TEST(Jinja, SurvivesDamagedTemplates) {
  const std::string whole =
      "{%- macro m(a, b='\\x41é') %}{{ a[1:-1:2] ~ b | upper }}{% endmacro -%}{# c #}\n"
      "{% for k, v in {'x': [1, 2.5e1]}.items() if k is not none %}{{ m(k) }}{{ v.0 // 2 }}"
      "{% else %}{% raw %}{{{% endraw %}{% endfor %}{% set s | trim %} a {% endset %}{{ s }}";
  ASSERT_EQ(render(whole), "AÉ0a");
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 1000; ++round) {
    std::string damaged = whole;
    damaged[random() % whole.size()] = whole[random() % whole.size()];
    damaged.erase(random() % whole.size(), round % 2 == 0 ? 1 : whole.size());
    try {
      render(damaged);
    } catch (const Error& error) {
      EXPECT_TRUE(std::string_view(error.what()).starts_with("t, line ")) << error.what();
    }
  }
}

}  // namespace
}  // namespace tokenmill::jinja
