#include "libreyolo/image/preprocess.h"

#include <algorithm>
#include <random>
#include <vector>

#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

using ::testing::FieldsAre;

struct Input {
  std::vector<float> values;
  Placement placement;
};

Input InputFor(const ImageView& image, const Preprocessing& preprocessing, ImageSize size) {
  ThreadPool pool(2);
  Input input = {std::vector<float>(3 * size.height * size.width, -1)};
  input.placement = Preprocess(image, preprocessing, size, input.values.data(), pool);
  return input;
}

TEST(Preprocess, PlacesPadsOrdersAndDivides) {
  const uint8_t pixel[] = {51, 102, 255};
  const ImageView image = {pixel, 1, 1};
  using Floats = std::vector<float>;
  const Input top_left = InputFor(image, {.channel_order = ChannelOrder::kBgr}, {2, 1});
  EXPECT_EQ(top_left.values, (Floats{255, 102, 51, 114, 114, 114}));
  EXPECT_THAT(top_left.placement, FieldsAre(1, 1, 0, 0));

  const Input centred = InputFor(image, {.fit = Fit::kCentre, .divisor = 255}, {1, 3});
  const float pad = 114 / 255.f;
  EXPECT_EQ(centred.values, (Floats{pad, pad, pad, 0.2f, 0.4f, 1, pad, pad, pad}));
  EXPECT_THAT(centred.placement, FieldsAre(1, 1, 1, 0));

  const Input stretched = InputFor(image, {.fit = Fit::kStretch}, {1, 2});
  EXPECT_EQ(stretched.values, (Floats{51, 102, 255, 51, 102, 255}));
  EXPECT_THAT(stretched.placement, FieldsAre(2, 1, 0, 0));
}

TEST(Preprocess, KeepsOneRowOfAVeryWideImage) {
  const std::vector<uint8_t> black(1000);
  const Input input = InputFor({black.data(), 1000, 1, PixelFormat::kGrey}, {}, {8, 8});
  EXPECT_EQ(std::ranges::count(input.values, 0.f), 3 * 8);
  EXPECT_EQ(std::ranges::count(input.values, 114.f), 3 * 8 * 7);
}

TEST(Preprocess, EveryFormatWithPaddedRowsEqualsItsRgbCopy) {
  using enum PixelFormat;
  std::vector<uint8_t> bytes(100 * 17);
  std::ranges::generate(bytes, std::mt19937(2));
  const int b0 = bytes[0], b1 = bytes[1], b2 = bytes[2];
  const std::pair<PixelFormat, std::vector<int>> kFirstPixels[] = {
      {kRgb, {b0, b1, b2}},  {kRgba, {b0, b1, b2}}, {kBgr, {b2, b1, b0}},
      {kBgra, {b2, b1, b0}}, {kGrey, {b0, b0, b0}}, {kGreyAlpha, {b0, b0, b0}}};
  for (const auto& [format, first_pixel] : kFirstPixels) {
    const ImageView view = {bytes.data(), 23, 17, format, 100};
    const Image copy = Image::CopyOf(view);
    EXPECT_EQ(std::vector<int>(copy.row(0), copy.row(0) + 3), first_pixel);
    for (const ResizeFilter filter :
         {ResizeFilter::kPillowBilinear, ResizeFilter::kOpenCvBilinear}) {
      EXPECT_TRUE(InputFor(view, {filter}, {16, 16}).values ==
                  InputFor(copy, {filter}, {16, 16}).values);
    }
  }
}

}  // namespace
}  // namespace libreyolo
