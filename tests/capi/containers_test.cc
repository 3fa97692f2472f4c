#include <gtest/gtest.h>

#include <array>
#include <vector>

#include "capi/throws_with.h"
#include "ort_genai.h"

namespace {

using Shape = std::vector<int64_t>;
using Tokens = std::vector<int32_t>;

Tokens row(const OgaSequences& sequences, size_t index) {
  const std::span<const int32_t> tokens = sequences.Get(index);
  return {tokens.begin(), tokens.end()};
}

TEST(Sequences, GrowByRowAndByToken) {
  const auto sequences = OgaSequences::Create();
  sequences->Append(Tokens{1, 2});
  sequences->Append(3, 0);
  sequences->Append(4, 1);
  sequences->Append(sequences->Get(0));
  EXPECT_TRUE(throws_with("sequence 4", [&] { sequences->Append(5, 4); }));

  EXPECT_EQ(sequences->Count(), 3);
  EXPECT_EQ(row(*sequences, 0), (Tokens{1, 2, 3}));
  EXPECT_EQ(row(*sequences, 1), Tokens{4});
  EXPECT_EQ(row(*sequences, 2), (Tokens{1, 2, 3}));
  EXPECT_EQ(sequences->SequenceCount(3), 0);
  EXPECT_EQ(sequences->SequenceData(3), nullptr);
}

TEST(StringArray, LendsCopiesThatSurviveGrowth) {
  char text[] = "é";
  const char* texts[] = {text, ""};
  const auto array = OgaStringArray::Create(texts, 2);
  text[0] = '\0';
  const char* first = array->Get(0);
  for (int i = 0; i < 100; ++i) array->Add("more");

  EXPECT_EQ(array->Count(), 102);
  EXPECT_EQ(array->Get(0), first);
  EXPECT_STREQ(first, "é");
  EXPECT_STREQ(array->Get(101), "more");
  EXPECT_TRUE(throws_with("no string 102", [&] { array->Get(102); }));
}

TEST(Tensor, BorrowsTheCallersBuffer) {
  std::array<float, 6> values{};
  const auto tensor = OgaTensor::Create(values.data(), Shape{2, 3});
  EXPECT_EQ(tensor->Data(), values.data());
  EXPECT_EQ(tensor->Type(), OgaElementType_float32);
  EXPECT_EQ(tensor->Shape(), (Shape{2, 3}));

  int64_t too_short = 0;
  EXPECT_TRUE(throws_with("rank is 2, not 1",
                          [&] { OgaCheckResult(OgaTensorGetShape(tensor.get(), &too_short, 1)); }));
}

TEST(Tensor, AllocatesZerosWithoutABuffer) {
  const auto tensor = OgaTensor::Create(nullptr, Shape{2, 2}, OgaElementType_int64);
  const auto* values = static_cast<const int64_t*>(tensor->Data());
  EXPECT_EQ(Shape(values, values + 4), Shape(4, 0));

  const auto scalar = OgaTensor::Create(nullptr, Shape{}, OgaElementType_float64);
  EXPECT_EQ(scalar->Shape(), Shape{});
  EXPECT_EQ(*static_cast<const double*>(scalar->Data()), 0);
  EXPECT_EQ(OgaTensor::Create(nullptr, Shape{3, 0}, OgaElementType_bool)->Shape(), (Shape{3, 0}));
}

TEST(Tensor, RefusesWhatItCannotHold) {
  const auto refused = [](const char* part, const Shape& shape, OgaElementType type) {
    return throws_with(part, [&] { OgaTensor::Create(nullptr, shape, type); });
  };
  EXPECT_TRUE(refused("dimension 1 of the tensor is negative: -3", {2, -3}, OgaElementType_int8));
  EXPECT_TRUE(refused("too large", {int64_t{1} << 31, int64_t{1} << 31}, OgaElementType_int32));
  EXPECT_TRUE(refused("type string", {1}, OgaElementType_string));
  EXPECT_TRUE(refused("type undefined", {1}, OgaElementType_undefined));
  EXPECT_TRUE(refused("unknown element type 17", {1}, static_cast<OgaElementType>(17)));
}

TEST(NamedTensors, ShareTheirTensors) {
  auto tensors = OgaNamedTensors::Create();
  tensors->Set("mask", *OgaTensor::Create(nullptr, Shape{1}, OgaElementType_int8));
  tensors->Set("gone", *tensors->Get("mask"));
  tensors->Set("mask", *OgaTensor::Create(nullptr, Shape{2}, OgaElementType_int32));
  tensors->Delete("gone");
  tensors->Delete("never there");
  EXPECT_EQ(tensors->Count(), 1);
  EXPECT_STREQ(tensors->GetNames()->Get(0), "mask");
  EXPECT_EQ(tensors->Get("gone"), nullptr);

  static_cast<int32_t*>(tensors->Get("mask")->Data())[1] = 42;
  const auto kept = tensors->Get("mask");
  tensors.reset();
  EXPECT_EQ(static_cast<const int32_t*>(kept->Data())[1], 42);
}

}  // namespace
