#include "fuzz/mutator.h"

#include <cstdint>
#include <cstring>
#include <fstream>

#include "fuzz/harness.h"

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t max_size);

namespace tokenmill::fuzz {
namespace {

std::vector<std::string> dictionary;

// targets.py writes each word in quotes, with every byte as \xHH.
void read_dictionary(const char* path) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    std::string& word = dictionary.emplace_back();
    for (size_t at = 3; at < line.size(); at += 4) {
      word += static_cast<char>(std::stoi(line.substr(at, 2), nullptr, 16));
    }
  }
}

std::string mutate_safetensors(std::string_view file, Chance& chance) {
  uint64_t size = 0;
  if (file.size() < sizeof size) return mutate_bytes(file);
  std::memcpy(&size, file.data(), sizeof size);
  file.remove_prefix(sizeof size);
  const std::string header = mutate_json(file.substr(0, size), chance);
  file.remove_prefix(std::min(size, file.size()));
  size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size).append(header).append(file);
}

std::string mutate_part(std::string_view name, std::string_view contents, Chance& chance) {
  if (chance.one_in(8)) return mutate_bytes(contents);
  if (name.ends_with(".json")) return mutate_json(contents, chance);
  if (name.ends_with(".onnx")) return mutate_protobuf(contents, chance);
  if (name.ends_with(".safetensors")) return mutate_safetensors(contents, chance);
  return mutate_bytes(contents);
}

// A larger part is more often the one to change.
Parts::value_type& pick_part(Parts& parts, Chance& chance) {
  const auto any = [&] { return std::next(parts.begin(), chance.below(parts.size())); };
  const auto first = any();
  const auto second = any();
  return first->second.size() > second->second.size() ? *first : *second;
}

}  // namespace

std::string mutate_bytes(std::string_view bytes) {
  constexpr size_t kRoomToGrow = 128;
  std::string changed(bytes);
  changed.resize(bytes.size() + kRoomToGrow);
  changed.resize(LLVMFuzzerMutate(changed.data(), bytes.size(), changed.size()));
  return changed;
}

}  // namespace tokenmill::fuzz

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  constexpr std::string_view kFlag = "-dict=";
  for (const std::string_view argument : std::span(*arguments, *count)) {
    if (argument.starts_with(kFlag)) tokenmill::fuzz::read_dictionary(&argument[kFlag.size()]);
  }
  if (tokenmill::fuzz::dictionary.empty()) tokenmill::fuzz::dictionary.emplace_back();
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(char* input, size_t size, size_t room, unsigned seed) {
  using namespace tokenmill::fuzz;
  Parts parts = split({input, size});
  if (parts.empty()) return LLVMFuzzerMutate(input, size, room);
  Chance chance{std::mt19937(seed), dictionary};
  auto& [name, contents] = pick_part(parts, chance);
  contents = mutate_part(name, contents, chance);
  const std::string changed = join(parts);
  return changed.size() <= room ? changed.copy(input, room) : size;
}
