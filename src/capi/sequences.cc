#include <span>

#include "base/error.h"
#include "capi/boundary.h"
#include "capi/handles.h"

using namespace tokenmill;
using namespace tokenmill::capi;

namespace {

std::span<const int32_t> row_or_empty(const OgaSequences* sequences, size_t index) {
  if (index >= OgaSequencesCount(sequences)) return {};
  return sequences->rows[index];
}

}  // namespace

OgaResult* OgaCreateSequences(OgaSequences** out) {
  return guarded({REQUIRED(out)}, [&] { *out = new OgaSequences; });
}

void OgaDestroySequences(OgaSequences* sequences) { delete sequences; }

size_t OgaSequencesCount(const OgaSequences* sequences) {
  return sequences == nullptr ? 0 : sequences->rows.size();
}

size_t OgaSequencesGetSequenceCount(const OgaSequences* sequences, size_t index) {
  return row_or_empty(sequences, index).size();
}

const int32_t* OgaSequencesGetSequenceData(const OgaSequences* sequences, size_t index) {
  return row_or_empty(sequences, index).data();
}

OgaResult* OgaAppendTokenSequence(const int32_t* tokens, size_t count, OgaSequences* sequences) {
  return guarded({REQUIRED_ARRAY(tokens, count), REQUIRED(sequences)},
                 [&] { sequences->rows.emplace_back(tokens, tokens + count); });
}

OgaResult* OgaAppendTokenToSequence(int32_t token, OgaSequences* sequences, size_t index) {
  return guarded({REQUIRED(sequences)}, [&] {
    auto& rows = sequences->rows;
    if (index > rows.size())
      fail("cannot append to sequence {}: the count is {}", index, rows.size());
    if (index == rows.size()) {
      rows.push_back({token});
    } else {
      rows[index].push_back(token);
    }
  });
}
