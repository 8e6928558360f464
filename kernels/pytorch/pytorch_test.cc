#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

TEST(AttentionKernels, MatchPyTorchAndItsAutograd) {
  SKIP_WITHOUT_ORACLE();
  const ProcessResult python = RunProcess(
      {OraclePython(), "-I", "kernels/pytorch/compare.py", "kernels/pytorch/bridge.so", "check"});
  EXPECT_EQ(python.exit_code, 0) << python.out << python.err;
  EXPECT_THAT(python.out, ::testing::HasSubstr("ok: D-FINE-s, torch.float64, gradients"));
}

}  // namespace
}  // namespace libreyolo
