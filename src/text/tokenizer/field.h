#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace tokenmill::tokenizer {

// A value in a JSON file. Reading it as the wrong type fails with its name and what it holds.
class Field {
 public:
  using Visitor = std::function<void(const Field&)>;

  // Its key, or that of the array which holds it.
  std::string_view name() const { return name_; }

  // A member that is absent counts as null.
  Field operator[](std::string_view key) const;
  Field item(size_t index) const;
  bool is_null() const;
  bool is_string() const;
  bool is_array() const;

  std::string_view string() const;
  std::string_view string_or(std::string_view fallback) const {
    return is_null() ? fallback : string();
  }
  std::string_view character() const;
  bool boolean() const;
  bool boolean_or(bool fallback) const { return is_null() ? fallback : boolean(); }
  double number() const;
  size_t count() const;
  int32_t token_id() const;
  std::array<std::string_view, 2> string_pair() const;

  size_t item_count() const;
  size_t member_count() const;
  void for_each_item(const Visitor& visit) const;
  void for_each_member(const Visitor& visit) const;

  [[noreturn]] void fail_expecting(std::string_view expected) const;

 private:
  friend void read_fields(const std::filesystem::path& path, const Visitor& read);

  // A simdjson element, or zeros if absent. Its header takes seconds to compile, so only field.cc
  // sees it.
  using Handle = std::array<uintptr_t, 2>;

  Field(Handle handle, std::string_view name) : handle_(handle), name_(name) {}

  template <class T>
  T as(std::string_view expected) const;

  Handle handle_;
  std::string_view name_;
};

// Tables are indexed by id, so a file may not ask for any size that it likes.
inline constexpr int32_t kMaxTokenId = (1 << 22) - 1;

// Calls `read` with the file's root, and adds the path to any error. Fields and their strings last
// only for that call.
void read_fields(const std::filesystem::path& path, const Field::Visitor& read);

}  // namespace tokenmill::tokenizer
