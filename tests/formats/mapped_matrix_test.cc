#include "formats/mapped_matrix.h"

#include <gtest/gtest.h>

#include "support/expect_error.h"
#include "support/temporary_folder.h"

namespace tokenmill {
namespace {

class MappedMatrixTest : public testing::Test {
 protected:
  TemporaryFolder folder;
  // A byte that misaligns the rest, then 1, 2, -3 and 4 in bf16.
  std::shared_ptr<const MappedFile> file = std::make_shared<MappedFile>(
      folder.write("weights", std::string_view("x\x80\x3F\x00\x40\x40\xC0\x80\x40", 9)));
  std::span<const std::byte> bytes = file->bytes().subspan(1);
};

TEST_F(MappedMatrixTest, ReadsRowsEvenAfterTheirRelease) {
  const MatrixPtr matrix = mapped_matrix(file, bytes, FloatType::kBFloat16, 2, 2);
  matrix->release(0, 2);
  std::vector<float> row(2);
  matrix->read_floats(1, 1, row.data());
  EXPECT_EQ(row, (std::vector<float>{-3, 4}));
}

TEST_F(MappedMatrixTest, RefusesAShapeThatDoesNotFit) {
  // The last count of rows times 4 bytes wraps round to 8.
  for (const size_t rows : {size_t{1}, size_t{3}, (size_t{1} << 62) + 2}) {
    EXPECT_TRUE(fails_with("weights has 8 bytes",
                           [&] { mapped_matrix(file, bytes, FloatType::kBFloat16, rows, 2); }));
  }
}

}  // namespace
}  // namespace tokenmill
