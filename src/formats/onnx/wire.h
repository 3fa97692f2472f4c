#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/protobuf.h"
#include "formats/onnx/file.h"

namespace tokenmill::onnx {

// Reads the fields of one protobuf message in turn, copying nothing. Any method fails, naming the
// file, if the message is cut off or a field is not of the type asked for.
class WireReader {
 public:
  // The message that fills `file`, which must outlive this reader and those nested in it.
  explicit WireReader(const File& file);

  // Moves to the next field, or returns false at the end of the message.
  bool next();
  uint64_t field() const { return field_.number; }

  int64_t integer() const;
  float real() const;
  std::span<const std::byte> bytes() const;
  std::string_view text() const;
  WireReader message() const;
  bool has_bytes() const { return field_.type == protobuf::kDelimited; }
  // For a repeated field, whose values may come singly or packed.
  void append_integers(std::vector<int64_t>& values) const;

 private:
  template <class Value>
  Value take(Value (*take_from)(std::span<const std::byte>&));
  void expect(protobuf::WireType type) const;
  void count_value() const;
  [[noreturn]] void fail_as_damaged(std::string_view reason) const;

  const File* file_;
  std::shared_ptr<size_t> values_read_;  // in the whole file
  std::span<const std::byte> rest_;
  protobuf::Field field_;
};

// A name from a file, in quotes and fit for a message: short, and valid text whatever it held.
std::string in_quotes(std::string_view name);

}  // namespace tokenmill::onnx
