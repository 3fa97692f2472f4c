#include "formats/digest.h"

#define XXH_INLINE_ALL
#define XXH_NO_INLINE_HINTS 1  // GCC cannot obey them at -Og
#include <xxhash.h>

#include "base/format.h"

namespace tokenmill {

struct Digest::State : XXH3_state_t {};

Digest::Digest() : state_(std::make_unique<State>()) { XXH3_64bits_reset(state_.get()); }

Digest::~Digest() = default;

Digest& Digest::add(std::span<const std::byte> bytes) {
  XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
  return *this;
}

uint64_t Digest::value() const { return XXH3_64bits_digest(state_.get()); }

std::string Digest::hex() const { return formatted("{:016x}", value()); }

}  // namespace tokenmill
