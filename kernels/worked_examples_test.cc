// Values worked out from the definitions, which every eligible kernel and the reference must give.
#include <cmath>

#include "kernels/attention/attention.h"
#include "kernels/builtin.h"
#include "kernels/conv/conv.h"
#include "kernels/deform/deform.h"
#include "kernels/expectation/expectation.h"
#include "kernels/gate/trial.h"
#include "kernels/matmul/matmul.h"
#include "kernels/pool/pool.h"
#include "kernels/rows/rows.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo::kernels {
namespace {

using Floats = std::vector<float>;

// `args` must write to `output`.
template <class Args>
void ExpectFromAll(KernelSlot<Args>& slot, const Args& args, Floats& output, const Floats& want) {
  RegisterBuiltinKernels();
  ThreadPool pool(2);
  ASSERT_GE(slot.Eligible().size(), 2u);
  for (const auto& kernel : slot.Eligible()) {
    std::fill(output.begin(), output.end(), 99);
    kernel->run(args, pool);
    EXPECT_THAT(output, ::testing::Pointwise(::testing::NanSensitiveFloatNear(1e-5), want))
        << kernel->name;
  }
}

TEST(Builtin, EverySlotHasAKernelThatPassedTheGate) {
  RegisterBuiltinKernels();
  ASSERT_GE(Slots().size(), 10u);
  for (SlotBase* slot : Slots()) EXPECT_EQ(slot->Active(), "highway") << slot->name();
}

TEST(Attention, WeighsValuesByScoreBiasAndMask) {
  // The first query's scores are 0 and ln 3, the bias evens out the second's, the third sees only
  // the second key, and the fourth sees none.
  Floats query = {1, 1, 1, 1}, key = {0, 2 * std::log(3.0f)}, value = {4, 8}, output(4);
  const Floats bias = {0, 0, std::log(3.0f), 0, 0, 0, 0, 0};
  const Floats mask = {0, 0, 0, 0, -INFINITY, 0, -INFINITY, -INFINITY};
  const auto heads = [](Floats& data) { return Heads::Dense(data.data(), data.size(), 1, 1); };
  AttentionArgs args = {1,
                        1,
                        4,
                        2,
                        1,
                        0.5f,
                        heads(query),
                        heads(key),
                        heads(value),
                        heads(output),
                        {bias.data(), 0, 0, 2},
                        {mask.data(), 0, 0, 2}};
  ExpectFromAll(AttentionSlot(), args, output, {7, 6, 8, 0});
  args.keys = 0;
  ExpectFromAll(AttentionSlot(), args, output, {0, 0, 0, 0});
}

TEST(Rows, GiveTheirDefinitions) {
  const float ln2 = std::log(2.0f), weight[] = {1, 2, 1, 1}, bias[] = {0, 0, 10, 0};
  const struct {
    RowFunction function;
    Floats input, want;
  } kCases[] = {
      {RowFunction::kSoftmax, {0, ln2, 0, -INFINITY}, {0.25, 0.5, 0.25, 0}},
      {RowFunction::kLayerNorm, {1, 3, 1, 3}, {-0.5, 1, 9.5, 0.5}},  // Variance 1, eps 3.
      {RowFunction::kRmsNorm, {2, 0, 0, 0}, {1, 0, 10, 0}},
      {RowFunction::kMax, {-3, -1, -2, -INFINITY}, {-1}},
      {RowFunction::kMax, {1, NAN, 2, 3}, {NAN}},
      {RowFunction::kSum, {1, 2, 3, 4}, {10}},
      {RowFunction::kTopValues, {1, 5, 3, 5}, {5, 5, 3}},
      {RowFunction::kTopIndices, {1, 5, 3, 5}, {1, 3, 2}},
      {RowFunction::kTopIndices, {-0.0f, 0, -1, NAN}, {3, 0, 1}},
  };
  for (const auto& c : kCases) {
    Floats output(c.want.size());
    ExpectFromAll(RowsSlot(),
                  {c.function, 1, 4, c.input.data(), 4, output.data(), 4, weight, bias, 3, 3},
                  output, c.want);
  }
}

TEST(ReferenceConv, GivesAWorkedExample) {
  // A 2x2 filter on the image [1 2; 3 4], padded by one, at stride 2: each tap meets one corner.
  float image[] = {1, 2, 3, 4}, residual[] = {100, 200, 300, 400}, got[4];
  const float taps[] = {-5, 6, 7, 8}, bias[] = {1};
  const auto map = [](float* data) { return FeatureMap{data, 1, 2, 2, 1, 1, 4}; };
  ThreadPool pool(1);
  ReferenceConv({.weights = Tensor::FromFloats({1, 1, 2, 2}, taps),
                 .bias = Tensor::FromFloats({1}, bias),
                 .stride = 2,
                 .padding = 1,
                 .response = {Activation::kRelu}})
      ->Run({.inputs = {map(image)}, .output = map(got), .residual = map(residual)}, pool);
  EXPECT_THAT(got, ::testing::ElementsAre(109, 215, 319, 400));
}

TEST(ReferenceExpectation, WeighsEachBinByItsProbability) {
  float logits[] = {0, 0, std::log(2.0f)}, got = 0;
  ThreadPool pool(1);
  ReferenceExpectation({{logits, 1, 1, 1, 3, 3, 3}, {&got, 1, 1, 1, 1, 1, 1}}, pool);
  EXPECT_FLOAT_EQ(got, 0.25 * 1 + 0.5 * 2);
}

TEST(ReferencePool, PaddingIsIgnoredByAMaximumAndCountedByAnAverage) {
  float image[] = {-1, -2, -3, -12}, got = 0;
  ThreadPool pool(1);
  PoolArgs args = {Pooling::kMax, 3, 2, 1, {image, 1, 2, 2, 1, 1, 4}, {&got, 1, 1, 1, 1, 1, 1}};
  ReferencePool(args, pool);
  EXPECT_EQ(got, -1);
  args.kind = Pooling::kAverage;
  ReferencePool(args, pool);
  EXPECT_EQ(got, -2);
}

class Deform : public ::testing::Test {
 protected:
  // One query of one point for each location, on the level [1 2 4; 8 16 32].
  DeformArgs Args(const Floats& locations) {
    const int queries = static_cast<int>(locations.size() / 2);
    output_.resize(queries);
    weights_.assign(queries, 2);
    return {{1, 6, queries, 1, 1, {{2, 3, 1}}},
            Heads::Dense(value_.data(), 6, 1, 1),
            locations.data(),
            weights_.data(),
            output_.data()};
  }

  Floats value_ = {1, 2, 4, 8, 16, 32}, weights_, output_;
};

TEST_F(Deform, SamplesPixelCentresEdgesAndTheOutside) {
  const Floats locations = {0.5, 0.25, 0.5, 0.5, 1, 1, 1e30, 0.5, 0.5, -INFINITY, NAN, 0.5};
  DeformArgs args = Args(locations);
  ExpectFromAll(DeformSlot(), args, output_, {2 * 2, 2 * 9, 2 * 8, 0, 0, NAN});
  args.shape.sampling = Sampling::kDiscrete;
  ExpectFromAll(DeformSlot(), args, output_, {2 * 32, 2 * 32, 2 * 32, 2 * 32, 2 * 4, NAN});
}

TEST_F(Deform, GradientsFollowTheSlopes) {
  const Floats locations = {1 / 3.0f, 0.5}, incoming = {1};  // Amid the pixels 1, 2, 8 and 16.
  Floats all(9);
  ExpectFromAll(DeformBackwardSlot(), {Args(locations), incoming.data(), &all[0], &all[6], &all[8]},
                all, {0.5, 0.5, 0, 0.5, 0.5, 0, 2 * 3 * 4.5, 2 * 2 * 10.5, 6.75});
}

TEST_F(Deform, RefusesLevelsThatDoNotAddUp) {
  const Floats locations = {0.5, 0.5};
  DeformArgs args = Args(locations);
  EXPECT_OK(Validate(args));
  const struct {
    std::vector<DeformLevel> levels;
    const char* message;
  } kCases[] = {
      {{{3, 3, 1}}, "9 pixels in all, but the value has 6 tokens"},
      {{{2, 2, 1}}, "4 pixels in all"},
      {{}, "0 pixels in all"},
      {{{-2, -3, 1}}, "-2 x -3"},
      {{{2, 3, 1}, {0, 4, 1}}, "0 x 4"},
      {{{2, 3, -1}}, "-1 points"},
      {{{2, 3, 1}, {65536, 65536, 1}}, "4294967302 pixels"},  // 6 again, in 32 bits.
  };
  for (const auto& c : kCases) {
    args.shape.levels = c.levels;
    EXPECT_THAT(Validate(args), FailsWith(c.message));
  }
  ThreadPool pool(1);
  RegisterBuiltinKernels();
  for (const auto& kernel : DeformSlot().Eligible()) {
    EXPECT_DEATH(kernel->run(args, pool), "pixels in all") << kernel->name;
  }
  args = Args(locations);
  args.value.token_stride = 1 << 30;
  EXPECT_THAT(Validate(args), FailsWith("too large"));
}

TEST(MatMulGate, CatchesAFaultThatOnlyLongSumsShow) {
  const auto drops_a_term = [](MatMulArgs args, ThreadPool& pool) {
    if (args.inner > 1000) --args.inner;
    ReferenceMatMul(args, pool);
  };
  const std::string fault = FindFault(
      Trial::kGate, [&](Trial& trial) { MatMulSlot().TryOneCase({.run = drops_a_term}, trial); });
  EXPECT_THAT(fault, ::testing::HasSubstr("x3601x"));
}

}  // namespace
}  // namespace libreyolo::kernels
