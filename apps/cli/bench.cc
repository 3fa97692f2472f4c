#include <algorithm>
#include <random>
#include <span>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "base/stopwatch.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/model_options.h"

namespace tokenmill::cli {
namespace {

// In tokens per second, a value for each run.
struct Rates {
  std::vector<double> prefill;
  std::vector<double> decode;
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// The token that the prefill yields comes before the timed ones.
size_t length_of_run(const BenchOptions& options) {
  return size_t{1} + options.prompt_tokens + options.new_tokens;
}

void check_context(size_t context_length, const BenchOptions& options) {
  if (length_of_run(options) <= context_length) return;
  fail("--prompt-tokens {} and --new-tokens {} need a context of {}, and the model's is {}",
       options.prompt_tokens, options.new_tokens, length_of_run(options), context_length);
}

// For one greedy sequence, whatever search the model's config asks for.
std::unique_ptr<OgaGeneratorParams> params_for(const OgaModel& model, size_t context_length,
                                               const BenchOptions& options) {
  auto params = OgaGeneratorParams::Create(model);
  params->SetSearchOption("max_length", static_cast<double>(context_length));
  for (const char* name : {"batch_size", "num_beams", "num_return_sequences"}) {
    params->SetSearchOption(name, 1);
  }
  params->SetSearchOptionBool("do_sample", false);
  // This bans the end tokens.
  params->SetSearchOption("min_length", static_cast<double>(length_of_run(options)));
  return params;
}

Rates measure(const OgaModel& model, OgaAdapters* adapters, const Json& description,
              const BenchOptions& options) {
  const auto params = params_for(model, description.at("context_length"), options);
  const size_t vocab_size = description.at("shape").at("vocab_size");
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed): the same prompts each time
  std::vector<int32_t> prompt(options.prompt_tokens);
  Rates rates;
  for (int64_t run = 0; run <= options.repeats; ++run) {
    // A new prompt for each run, so that no cache can help.
    for (int32_t& token : prompt) token = static_cast<int32_t>(random() % vocab_size);
    const auto generator = OgaGenerator::Create(model, *params);
    if (adapters != nullptr) generator->SetActiveAdapter(*adapters, kAdapter);

    const Stopwatch prefilling;
    generator->AppendTokens(prompt);
    generator->GenerateNextToken();
    const double prefill = options.prompt_tokens / prefilling.seconds();

    const Stopwatch decoding;
    for (int32_t i = 0; i < options.new_tokens; ++i) generator->GenerateNextToken();
    const double decode = options.new_tokens / decoding.seconds();

    print_note(formatted("{}: prefill {:.1f}, decode {:.1f} tokens/s",
                         run == 0 ? "warm-up" : formatted("run {}", run), prefill, decode));
    if (run == 0) continue;
    rates.prefill.push_back(prefill);
    rates.decode.push_back(decode);
  }
  return rates;
}

std::string what_runs(const Json& description) {
  if (description.contains("card")) return description["card"].at("name");
  return formatted("{}, {} threads", description.value("instruction_set", "ONNX Runtime"),
                   description.at("threads").get<int>());
}

}  // namespace

void bench(const ModelOptions& model, const BenchOptions& options, Format format) {
  const auto config = open_config(model);
  const Json description = Json::parse(Tokenmill::Inspect(*config).p_);
  check_context(description.at("context_length"), options);
  const auto loaded = load_model(*config);
  const Rates rates = measure(*loaded, load_adapter(*loaded, model).get(), description, options);
  if (format == Format::kJson) {
    const Json result = {{"model", description},
                         {"prompt_tokens", options.prompt_tokens},
                         {"new_tokens", options.new_tokens},
                         {"prefill_tokens_per_second", median(rates.prefill)},
                         {"decode_tokens_per_second", median(rates.decode)},
                         {"runs", {{"prefill", rates.prefill}, {"decode", rates.decode}}}};
    print_result(result.dump(2) + '\n');
    return;
  }
  print_result(formatted("{}: {}, median of {} runs\n", model.name, what_runs(description),
                         options.repeats));
  static constexpr std::string_view kRow = "{:<8}{:>6} tokens {:>9.1f} tokens/s\n";
  print_result(formatted(kRow, "prefill", options.prompt_tokens, median(rates.prefill)));
  print_result(formatted(kRow, "decode", options.new_tokens, median(rates.decode)));
}

}  // namespace tokenmill::cli
