#include "formats/saved_state.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "base/error.h"
#include "base/os/replacing_file.h"
#include "formats/digest.h"

namespace tokenmill {
namespace {

static_assert(std::endian::native == std::endian::little && sizeof(size_t) == sizeof(uint64_t));

constexpr std::string_view kMagic = "TKMLSAVE";
constexpr uint64_t kVersion = 1;

// Each part's fields, in the file's order. Any change here is a new version.
auto fields(SavedSpan& it) {
  return std::tie(it.first, it.count, it.grid_width, it.embeddings, it.first_row);
}
auto fields(SavedPrompt& it) { return std::tie(it.tokens, it.spans, it.clip, it.adapter); }
auto fields(SavedClip& it) { return std::tie(it.mel_bins, it.features); }
auto fields(SavedAdapter& it) { return std::tie(it.name, it.digest, it.comes_with_model); }
auto fields(SavedAdapterChange& it) { return std::tie(it.first, it.adapters); }
auto fields(SavedPage& it) { return std::tie(it.windowed, it.positions); }
auto fields(SavedSequence& it) {
  return std::tie(it.prompts, it.cache_salt, it.adapter_changes, it.tokens_run, it.tokens_with_kv,
                  it.long_rotary, it.whole_pages, it.windowed_pages);
}
auto fields(SavedRow& it) {
  return std::tie(it.context, it.hidden_tokens, it.padding_begin, it.padding_end, it.needs_logits);
}
auto fields(SavedHypothesis& it) { return std::tie(it.tokens, it.score); }
auto fields(SavedBeamSearch& it) { return std::tie(it.sums, it.finished, it.done); }
auto fields(SavedPicks& it) {
  return std::tie(it.random, it.ended, it.guided, it.forced, it.beams_started, it.searches);
}
auto fields(SavedGenerator& it) {
  return std::tie(it.beams, it.rows, it.run_first, it.run_end, it.picks, it.next_tokens, it.logits,
                  it.removed, it.clips);
}
auto fields(SavedImage& it) { return std::tie(it.id, it.width, it.height, it.pixels, it.encoded); }
auto fields(SavedChat& it) { return std::tie(it.options, it.history, it.images, it.calls_made); }
auto fields(ModelIdentity& it) { return std::tie(it.name, it.weights, it.arithmetic); }
auto fields(SavedState& it) {
  return std::tie(it.model, it.chat, it.generator, it.adapters, it.embeddings, it.clips, it.pages);
}

// A text, or an array whose elements need no check.
template <class T>
concept Bulk = std::is_arithmetic_v<typename T::value_type> && sizeof(typename T::value_type) <= 4;

template <class T>
concept Part = requires(T& part) { fields(part); };

struct Writer {
  void write(uint64_t number) const { sink(std::as_bytes(std::span(&number, 1))); }
  void write(bool flag) const { write(static_cast<uint64_t>(flag)); }
  void write(float number) const { sink(std::as_bytes(std::span(&number, 1))); }

  void write(const Bulk auto& values) const {
    write(values.size());
    sink(std::as_bytes(std::span(values)));
  }

  template <class T>
    requires(!Bulk<std::vector<T>>)
  void write(const std::vector<T>& items) const {
    write(items.size());
    for (const T& item : items) write(item);
  }

  template <class T>
  void write(const std::optional<T>& item) const {
    write(item.has_value());
    if (item) write(*item);
  }

  template <Part T>
  void write(const T& part) const {
    std::apply([&](const auto&... field) { (write(field), ...); }, fields(const_cast<T&>(part)));
  }

  const ByteSink& sink;
};

struct Reader {
  void read_bytes(std::span<std::byte> to) {
    expect_intact(to.size() <= rest.size(), "lengths");
    std::ranges::copy(rest.first(to.size()), to.begin());
    rest = rest.subspan(to.size());
  }

  template <class T>
  T take() {
    T value{};
    read_bytes(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  // So that no sum or product of two overflows.
  void read(size_t& number) {
    number = take<size_t>();
    expect_intact(number <= INT32_MAX, "numbers");
  }
  void read(bool& flag) { flag = take<uint64_t>() != 0; }
  void read(float& number) { number = take<float>(); }

  void read(Bulk auto& values) {
    const auto count = take<size_t>();
    expect_intact(count <= rest.size() / sizeof(values[0]), "lengths");
    values.resize(count);
    read_bytes(std::as_writable_bytes(std::span(values)));
  }

  // One at a time, so that memory follows the bytes that are there and not the count.
  template <class T>
    requires(!Bulk<std::vector<T>>)
  void read(std::vector<T>& items) {
    for (auto count = take<size_t>(); count > 0; --count) read(items.emplace_back());
  }

  template <class T>
  void read(std::optional<T>& item) {
    if (take<uint64_t>() != 0) read(item.emplace());
  }

  void read(Part auto& part) {
    std::apply([&](auto&... field) { (read(field), ...); }, fields(part));
  }

  std::span<const std::byte> rest;
};

}  // namespace

void expect_intact(bool holds, const char* part) {
  if (!holds) fail("it is damaged: its {} do not fit the rest of it", part);
}

void write_saved_state(const std::filesystem::path& path, const SavedState& state,
                       const std::function<void(const ByteSink&)>& write_kv) {
  ReplacingFile file(path);
  Digest checksum;
  const ByteSink sink = [&](std::span<const std::byte> bytes) {
    checksum.add(bytes);
    file.write(bytes);
  };
  const Writer writer{sink};
  sink(std::as_bytes(std::span(kMagic)));
  writer.write(kVersion);
  writer.write(state);
  write_kv(sink);
  writer.write(checksum.value());
  file.commit();
}

ParsedState parse_saved_state(std::span<const std::byte> bytes) {
  const std::string_view start(reinterpret_cast<const char*>(bytes.data()),
                               std::min(bytes.size(), kMagic.size()));
  if (!kMagic.starts_with(start)) fail("it is not a conversation that Tokenmill saved");
  if (bytes.size() < kMagic.size() + 2 * sizeof(uint64_t)) {
    fail("it is cut off: it has only {} bytes", bytes.size());
  }
  const std::span contents = bytes.first(bytes.size() - sizeof(uint64_t));
  Reader reader{contents.subspan(kMagic.size())};
  if (const auto version = reader.take<uint64_t>(); version != kVersion) {
    fail("it has version {} of the format, and this Tokenmill reads version {}", version, kVersion);
  }
  if (Reader{bytes.subspan(contents.size())}.take<uint64_t>() != Digest().add(contents).value()) {
    fail("it is cut off or damaged: its {} bytes do not match their checksum", bytes.size());
  }
  ParsedState parsed;
  reader.read(parsed.state);
  parsed.kv = reader.rest;
  return parsed;
}

}  // namespace tokenmill
