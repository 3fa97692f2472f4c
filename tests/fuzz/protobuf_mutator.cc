#include <cstdint>
#include <optional>

#include "fuzz/mutator.h"

namespace tokenmill::fuzz {
namespace {

enum WireType { kVarint = 0, kDelimited = 2, kFixed32 = 5 };

constexpr int64_t kEdges[] = {
    0,  1,  2,       3,        4,        7,        8,         10,        16,        32,       64,
    -1, -2, 1 << 16, 1L << 31, 1L << 32, 1L << 62, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};

struct Field {
  uint64_t tag;
  uint64_t number;  // of a varint
  std::string_view bytes;
  std::string_view whole;

  uint64_t type() const { return tag & 7; }
};

std::optional<uint64_t> take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const uint64_t byte = static_cast<uint8_t>(bytes[0]);
    bytes.remove_prefix(1);
    value |= (byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

// None unless all the bytes are a message, of the wire types that ONNX uses.
std::vector<Field> fields_of(std::string_view bytes) {
  std::vector<Field> fields;
  while (!bytes.empty()) {
    const char* start = bytes.data();
    const uint64_t tag = take_varint(bytes).value_or(0);
    const uint64_t type = tag & 7;
    const auto number = type == kFixed32 ? 4 : take_varint(bytes);
    if (tag < 8 || !number || (type != kVarint && type != kDelimited && type != kFixed32))
      return {};
    const uint64_t size = type == kVarint ? 0 : *number;
    if (size > bytes.size()) return {};
    fields.push_back({tag, *number, bytes.substr(0, size), {start, bytes.data() + size}});
    bytes.remove_prefix(size);
  }
  return fields;
}

std::string delimited(uint64_t tag, std::string_view bytes) {
  return (varint(tag) + varint(bytes.size())).append(bytes);
}

class ProtobufMutator {
 public:
  ProtobufMutator(std::string_view root, Chance& chance) : root_(root), chance_(chance) {}

  std::string mutate(std::string_view message) {
    const std::vector<Field> fields = fields_of(message);
    if (fields.empty()) return changed_bytes(message);
    const Field& field = pick(fields, message.size());
    return std::string(message).replace(field.whole.data() - message.data(), field.whole.size(),
                                        changed(field));
  }

 private:
  // One that is most of its message, as a model's graph is, nearly always.
  const Field& pick(const std::vector<Field>& fields, size_t message_size) {
    for (const Field& field : fields) {
      if (field.whole.size() > message_size * 9 / 10 && !chance_.one_in(4)) return field;
    }
    return chance_.pick(fields);
  }

  std::string changed(const Field& field) {
    if (chance_.one_in(8)) return rearranged(field);
    if (field.type() == kDelimited) return delimited(field.tag, mutate(field.bytes));
    if (field.type() == kFixed32) {
      return varint(field.tag) + mutate_bytes(field.bytes).append(4, '\0').substr(0, 4);
    }
    const uint64_t nearby[] = {field.number - 1, field.number + 1, field.number * 2,
                               field.number / 2};
    return varint(field.tag) +
           varint(chance_.one_in(2) ? chance_.pick(nearby) : chance_.pick(kEdges));
  }

  // Leaves it out, renumbers it, or adds one after it.
  std::string rearranged(const Field& field) {
    const std::string whole(field.whole);
    switch (chance_.below(4)) {
      case 0:
        return {};
      case 1:
        return varint((1 + chance_.below(15)) << 3 | field.type()) + whole.substr(1);
      case 2:
        return whole + whole;
      default:
        return whole + delimited(field.tag, any_bytes(chance_.below(5)));
    }
  }

  // A name from elsewhere rewires a graph.
  std::string changed_bytes(std::string_view bytes) {
    if (chance_.one_in(2)) return std::string(any_bytes(SIZE_MAX));
    return chance_.one_in(2) ? chance_.pick(chance_.words) : mutate_bytes(bytes);
  }

  std::string_view any_bytes(size_t most_levels) {
    std::string_view bytes = root_;
    for (size_t level = 0; level < most_levels; ++level) {
      const std::vector<Field> fields = fields_of(bytes);
      if (fields.empty()) break;
      bytes = pick(fields, bytes.size()).bytes;
    }
    return bytes;
  }

  std::string_view root_;
  Chance& chance_;
};

}  // namespace

std::string mutate_protobuf(std::string_view message, Chance& chance) {
  return ProtobufMutator(message, chance).mutate(message);
}

}  // namespace tokenmill::fuzz
