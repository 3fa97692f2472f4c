#pragma once

#include <cstdint>
#include <string_view>

namespace tokenmill::onnx {

// The range of opsets in which a domain's operators mean what we take them to.
struct Domain {
  std::string_view name;
  int64_t first_opset;
  int64_t last_opset;
};

// Before 13, axes and split sizes were attributes.
inline constexpr Domain kStandard{"", 13, 25};
inline constexpr Domain kMicrosoft{"com.microsoft", 1, 1};

struct Op {
  Domain domain;
  std::string_view type;
};

inline constexpr Op kAdd{kStandard, "Add"};
inline constexpr Op kCast{kStandard, "Cast"};
inline constexpr Op kConstant{kStandard, "Constant"};
inline constexpr Op kConv{kStandard, "Conv"};
inline constexpr Op kDequantise{kStandard, "DequantizeLinear"};
inline constexpr Op kDiv{kStandard, "Div"};
inline constexpr Op kGather{kStandard, "Gather"};
inline constexpr Op kGelu{kStandard, "Gelu"};
inline constexpr Op kGreater{kStandard, "Greater"};
inline constexpr Op kIf{kStandard, "If"};
inline constexpr Op kLayerNorm{kStandard, "LayerNormalization"};
inline constexpr Op kMatMul{kStandard, "MatMul"};
inline constexpr Op kMul{kStandard, "Mul"};
inline constexpr Op kReduceSum{kStandard, "ReduceSum"};
inline constexpr Op kReshape{kStandard, "Reshape"};
inline constexpr Op kRmsNorm{kStandard, "SimplifiedLayerNormalization"};
inline constexpr Op kShape{kStandard, "Shape"};
inline constexpr Op kSigmoid{kStandard, "Sigmoid"};
inline constexpr Op kSlice{kStandard, "Slice"};
inline constexpr Op kSplit{kStandard, "Split"};
inline constexpr Op kSub{kStandard, "Sub"};
inline constexpr Op kTanh{kStandard, "Tanh"};
inline constexpr Op kTranspose{kStandard, "Transpose"};
inline constexpr Op kUnsqueeze{kStandard, "Unsqueeze"};

inline constexpr Op kAttention{kMicrosoft, "GroupQueryAttention"};
inline constexpr Op kFusedAttention{kMicrosoft, "Attention"};
inline constexpr Op kGatherBlocks{kMicrosoft, "GatherBlockQuantized"};
inline constexpr Op kGridRotary{kMicrosoft, "MRotaryEmbedding"};
inline constexpr Op kMatMulBlocks{kMicrosoft, "MatMulNBits"};
inline constexpr Op kMultiHeadAttention{kMicrosoft, "MultiHeadAttention"};
inline constexpr Op kOldGelu{kMicrosoft, "Gelu"};
inline constexpr Op kOldTanhGelu{kMicrosoft, "FastGelu"};
inline constexpr Op kSkipLayerNorm{kMicrosoft, "SkipLayerNormalization"};
inline constexpr Op kSkipRmsNorm{kMicrosoft, "SkipSimplifiedLayerNormalization"};

}  // namespace tokenmill::onnx
