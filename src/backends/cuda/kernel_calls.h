#pragma once

#include "backends/cuda/layout.h"
#include "model/activation.h"
#include "model/candidate.h"

// Each kernel's one argument, and the shape of its blocks. Pointers are into the card's memory.
namespace tokenmill::cuda {

template <class T>
struct Rows {
  T* data;
  int stride;

  constexpr T* operator[](int row) const { return data + static_cast<size_t>(row) * stride; }
};

// A Norm, padded like the rows that it works on. Without weights there is none.
struct NormView {
  const float* weight;
  const float* bias;  // or null
  float epsilon;
  bool centred;
  int size;
};

struct NormedRows {
  Rows<float> values;
  const int* picked;  // the row of each token, or null for all in order
  NormView norm;
};

// What becomes of a projection's sums, once they have their bias and their adapters' updates.
struct Output {
  enum class Kind {
    kStore,     // floats = cap(sum * scale)
    kAdd,       // floats += sum * scale
    kNarrow,    // halves = sum
    kActivate,  // halves = activation(sum), times the other row's sum if gated
  };

  Kind kind;
  int outputs;  // of one half, if gated
  Rows<float> floats = {};
  Rows<uint16_t> halves = {};
  bool bfloat = false;  // of the halves
  float scale = 1;
  float cap = 0;
  Activation activation = Activation::kSilu;
  bool gated = false;
  const float* bias = nullptr;
  Rows<float> updates = {};  // left all zeros, for the next projection
};

// A block holds a row in registers, 16 values a thread.
inline constexpr int kNormThreads = 512;
inline constexpr int kMaxNormSize = 16 * kNormThreads;
inline constexpr int kNormSharedFloats = kNormThreads / kWarp * 2;
inline constexpr int kNormSharedBytes = kNormSharedFloats * sizeof(float);

// A block for each token.
struct NormaliseCall {
  NormedRows input;
  Rows<uint16_t> halves;  // or null, to add to `sums`
  bool bfloat;
  Rows<float> sums;
  float scale;  // of what is added
};

// Each scheduler has four warps to switch among, and two blocks still fit in the registers.
inline constexpr int kMultiplyWarps = kNormThreads / kWarp;
// A tensor core multiplies by a group of tokens at the cost of one.
inline constexpr int kGroupTokens = 8;
inline constexpr int kPassTokens = 2 * kGroupTokens;
inline constexpr int kMaxStages = 5;
// Between tokens' inputs in shared memory, so that two of them fall in different banks.
inline constexpr int kStagedPadding = 32;

// A few tokens by packed weights. Blocks are [pass of tokens][every so-many-th tile].
struct MultiplyCall {
  const std::byte* weights;
  MatrixLayout layout;
  int tokens;
  Rows<uint16_t> inputs;
  NormedRows normed;  // in place of `inputs`, if it has a norm
  Output output;
  // Shared memory is each warp's ring of chunks, the warps' sums for a round of tiles, and any
  // inputs.
  int stages;
  int round_tiles;
  int sums_offset;
  int inputs_offset;  // 0 to read them where they are
};

// Quantised weights to rows of fp16. A warp for each chunk.
inline constexpr int kExpandWarps = 8;
struct ExpandCall {
  const std::byte* weights;
  MatrixLayout layout;
  uint16_t* rows;
};

// cuBLASLt's sums to their Output. Blocks are [token][outputs].
inline constexpr int kFinishThreads = 256;
inline constexpr int kFinishOutputs = 8 * kFinishThreads;
struct FinishCall {
  Rows<float> sums;
  bool bfloat_sums;
  Output output;
};

struct AttentionCall {
  const Token* tokens;
  const Page* pages;
  bool windowed;        // which kind of page
  size_t layer_offset;  // within a page
  int heads;
  int kv_heads;
  int head_size;

  Rows<float> qkv;
  float limit;
  NormView query_norm;
  NormView key_norm;
  Rows<const float> angles;  // cosines, and then sines
  int pairs;
  float scale;
  Rows<uint16_t> queries;  // [head][head width], ready for scoring; null if Store has not run

  int window;
  float cap;
  const QueryTile* tiles;
  float* partials;  // [row][head][split][head width + kPartialTotals]
  int* arrivals;    // of the splits, for each row and KV head; left all zeros
  Rows<uint16_t> out;
  bool bfloat;
};

// Prepares queries, and stores keys and values. Blocks are [token][heads], a warp for each head.
inline constexpr int kStoreWarps = 8;

// In shared memory a head is this much wider, which puts eight rows in different banks.
inline constexpr int kHeadPadding = 8;
constexpr int shared_head_bytes(int head_width) { return 2 * (head_width + kHeadPadding); }

// Attention for one token a block, split over positions. Blocks are [token][KV head and tile of its
// queries][split], and each warp takes a slice of positions at a time. Where each sequence has one
// token, it does Store's work too.
inline constexpr int kSplitWarps = 8;
inline constexpr int kSlice = 16;
inline constexpr int kPartialTotals = 4;  // the greatest score and the sum of weights, aligned
constexpr int split_shared_bytes(int head_width, int warps) {
  return (kTileRows + 2 + 1 + warps * 2 * kSlice) * shared_head_bytes(head_width);
}

// Attention for many tokens. Blocks are [QueryTile][KV head].
inline constexpr int kTiledWarps = 4;
inline constexpr int kTiledPositions = 64;
// Two tiles a warp halve the reads of keys and values, where their sums fit in the registers.
constexpr int tiled_queries(int head_width) {
  return kTiledWarps * kTileRows * (head_width <= 128 ? 2 : 1);
}
constexpr int tiled_shared_bytes(int head_width) {
  return (tiled_queries(head_width) + 2 * kTiledPositions) * shared_head_bytes(head_width);
}

// Keeps the best of each so many logits, or of keys that an earlier call kept. Blocks are
// [row][part].
inline constexpr int kMaxBest = 64;
inline constexpr int kSelectThreads = 256;
inline constexpr int kSelectItems = 16;  // for each thread
inline constexpr int kSelectPart = kSelectItems * kSelectThreads;
inline constexpr int kSelectSharedBytes =
    (2 + kSelectThreads + kSelectItems * kMaxBest) * sizeof(uint64_t);
struct SelectCall {
  const float* logits;  // or null
  const uint64_t* keys;
  int count;  // in a row
  int keep;
  uint64_t* kept;   // [row][part][keep]
  Candidate* best;  // in its place, once there is one part
};

enum class KernelKind { kNormalise, kMultiply, kExpand, kFinish, kStore, kSplit, kTiled, kSelect };

// A kernel and those of its template's arguments that it has.
struct Kernel {
  KernelKind kind;
  Codes codes = Codes::kFloat16;
  bool zero_points = false;
  int groups = 0;
  int head_width = 0;
};

struct Launch {
  Kernel kernel;
  int blocks[3];  // the first changes fastest
  int threads;
  int shared_bytes = 0;
};

}  // namespace tokenmill::cuda
