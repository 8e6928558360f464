#include "libreyolo/image/image.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "libreyolo/base/files.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/image/layout.h"
#include "libreyolo/image/sample.h"
#include "libreyolo/image/yuv.h"
#include "libreyolo/testing/testing.h"
#include "turbojpeg.h"
#include "zlib.h"

namespace libreyolo {
namespace {

using std::string_literals::operator""s;
using ::testing::ElementsAre;

std::string Little(uint32_t value, int bytes) {
  return {reinterpret_cast<char*>(&value), static_cast<size_t>(bytes)};
}
std::string Big(uint32_t value, int bytes) {
  const std::string little = Little(value, bytes);
  return {little.rbegin(), little.rend()};
}

std::vector<int> Values(const Image& image) { return {image.row(0), image.row(image.height())}; }

std::vector<int> Reds(std::string_view file) {
  const std::vector<int> values = Values(DecodeImage(file).value());
  std::vector<int> reds;
  for (size_t i = 0; i < values.size(); i += 3) reds.push_back(values[i]);
  return reds;
}

std::string PngChunk(const std::string& body) {
  return Big(body.size() - 4, 4) + body +
         Big(crc32(0, reinterpret_cast<const Bytef*>(body.data()), body.size()), 4);
}

std::string GreyPng(int width, int height, char bits, const std::string& rows,
                    const std::string& exif = "") {
  std::string packed(256, '\0');
  uLongf size = packed.size();
  compress(reinterpret_cast<Bytef*>(packed.data()), &size,
           reinterpret_cast<const Bytef*>(rows.data()), rows.size());
  return "\x89PNG\r\n\x1a\n" +
         PngChunk("IHDR" + Big(width, 4) + Big(height, 4) + bits + Big(0, 4)) +
         PngChunk("IDAT" + packed.substr(0, size)) + (exif.empty() ? "" : PngChunk("eXIf" + exif)) +
         PngChunk("IEND");
}

// A little-endian TIFF directory of one-value tags, which is also what EXIF data is.
std::string TiffDirectory(const std::vector<std::pair<int, int>>& tags) {
  std::string file = "II*\0"s + Little(8, 4) + Little(tags.size(), 2);
  for (const auto& [tag, value] : tags)
    file += Little(tag, 2) + Little(3, 2) + Little(1, 4) + Little(value, 4);
  return file + Little(0, 4);
}

std::string GreyTiff(int width, int height, const std::string& pixels, int orientation = 1) {
  return TiffDirectory({{256, width},
                        {257, height},
                        {258, 8},
                        {262, 1},
                        {273, 98},
                        {274, orientation},
                        {279, pixels.size()}}) +
         pixels;
}

// `table` holds the palette or the masks.
std::string Bmp(int width, int height, int bits, int compression, const std::string& table,
                const std::string& pixels) {
  return "BM" + std::string(8, '\0') + Little(54 + table.size(), 4) + Little(40, 4) +
         Little(width, 4) + Little(height, 4) + Little(1, 2) + Little(bits, 2) +
         Little(compression, 4) + std::string(12, '\0') + Little(table.size() / 4, 4) +
         Little(0, 4) + table + pixels;
}

const std::string kPalette = "\0\0\x0a\0\0\0\x0b\0\0\0\x0c\0"s;  // Reds 10, 11 and 12.

Image SmallPhoto() {
  return Image::CopyOf(
      Crop(DecodeImage(SampleImageFile()).value(), 200, 100, {.height = 40, .width = 100}));
}

TEST(DecodeImage, AppliesEveryOrientation) {
  const std::vector<int> kUpright[] = {{1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1},
                                       {4, 5, 6, 1, 2, 3}, {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3},
                                       {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  const std::string jpeg = EncodeImage(SmallPhoto(), ImageFormat::kJpeg).value();
  for (int orientation = 1; orientation <= 8; ++orientation) {
    SCOPED_TRACE(orientation);
    const std::string exif = TiffDirectory({{274, orientation}});
    EXPECT_EQ(Reds(GreyPng(3, 2, 8, "\0\1\2\3\0\4\5\6"s, exif)), kUpright[orientation - 1]);
    EXPECT_EQ(Reds(GreyTiff(3, 2, "\1\2\3\4\5\6", orientation)), kUpright[orientation - 1]);
    const std::string marker = "\xFF\xE1" + Big(exif.size() + 8, 2) + "Exif\0\0"s + exif;
    EXPECT_EQ(DecodeImage(std::string(jpeg).insert(2, marker))->width(),
              orientation <= 4 ? 100 : 40);
  }
}

TEST(DecodeImage, KeepsTheHighByteOfDeepGrey) {
  EXPECT_THAT(Reds(GreyPng(2, 1, 16, "\0\x12\xff\x80\x01"s)), ElementsAre(0x12, 0x80));
}

TEST(DecodeImage, ReadsCmykAndYcckJpegs) {
  std::vector<uint8_t> inverted_inks;  // No cyan, all magenta, half yellow, a fifth black.
  for (int i = 0; i < 64; ++i) inverted_inks.insert(inverted_inks.end(), {255, 0, 128, 204});
  for (const int colour_space : {TJCS_CMYK, TJCS_YCCK}) {
    const tjhandle encoder = tj3Init(TJINIT_COMPRESS);
    tj3Set(encoder, TJPARAM_QUALITY, 100);
    tj3Set(encoder, TJPARAM_SUBSAMP, TJSAMP_444);
    tj3Set(encoder, TJPARAM_COLORSPACE, colour_space);
    uint8_t* bytes = nullptr;
    size_t size = 0;
    ASSERT_EQ(tj3Compress8(encoder, inverted_inks.data(), 8, 0, 8, TJPF_CMYK, &bytes, &size), 0);
    std::vector<std::string> files = {{bytes, bytes + size}};
    tj3Free(bytes);
    tj3Destroy(encoder);
    // Only the Adobe marker can say YCCK.
    if (colour_space == TJCS_CMYK)
      files.push_back(std::string(files[0]).erase(files[0].find("Adobe") - 4, 16));
    for (const std::string& file : files) {
      ASSERT_OK_AND_ASSIGN(const Image image, DecodeImage(file));
      EXPECT_NEAR(image.row(0)[0], 204, 1);
      EXPECT_NEAR(image.row(0)[1], 0, 1);
      EXPECT_NEAR(image.row(0)[2], 102, 1);
    }
  }
}

TEST(DecodeImage, ReadsEveryKindOfBmp) {
  EXPECT_THAT(Reds(Bmp(1, 2, 24, 0, "", "\0\0\1\0\0\0\2\0"s)), ElementsAre(2, 1));
  EXPECT_THAT(Reds(Bmp(1, -2, 32, 0, "", "\0\0\1\0\0\0\2\0"s)), ElementsAre(1, 2));
  EXPECT_THAT(Reds(Bmp(3, 1, 1, 0, kPalette, "\xa0\0\0\0"s)), ElementsAre(11, 10, 11));
  EXPECT_THAT(Reds(Bmp(3, 1, 4, 0, kPalette, "\x21\0\0\0"s)), ElementsAre(12, 11, 10));
  EXPECT_THAT(Reds(Bmp(2, 1, 16, 0, "", "\0\x7c\0\x40"s)), ElementsAre(255, 131));
  const std::string masks = Little(0xF800, 4) + Little(0x7E0, 4) + Little(0x1F, 4);
  EXPECT_THAT(Reds(Bmp(2, 1, 16, 3, masks, "\0\xf8\xff\x07"s)), ElementsAre(255, 0));
  // A literal run, the end of a row, a jump, a repeated run, the end.
  EXPECT_THAT(Reds(Bmp(3, 2, 8, 1, kPalette, "\0\3\2\1\2\0\0\0\0\2\1\0\2\1\0\1"s)),
              ElementsAre(10, 11, 11, 12, 11, 12));
  EXPECT_THAT(Reds(Bmp(3, 1, 4, 2, kPalette, "\3\x21\0\1"s)), ElementsAre(12, 11, 12));
  EXPECT_THAT(DecodeImage(Bmp(1, 1, 0, 4, "", "")), FailsWith("not supported"));
}

TEST(DecodeImage, RefusesHugeHeadersAndOtherFiles) {
  std::string jpeg = EncodeImage(SmallPhoto(), ImageFormat::kJpeg).value();
  jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, Big(60000, 2) + Big(60000, 2));
  for (const std::string& file : {jpeg, GreyPng(60000, 60000, 8, "x"), GreyTiff(60000, 60000, "x"),
                                  Bmp(60000, 60000, 24, 0, "", "x")}) {
    EXPECT_THAT(DecodeImage(file), FailsWith("too large: it has 60000x60000")) << file[0];
  }
  EXPECT_THAT(DecodeImage(""), FailsWith("empty"));
  EXPECT_THAT(DecodeImage("<!DOCTYPE html>"), FailsWith("not a JPEG, PNG"));
}

std::vector<std::string> FilesOfEveryFormat() {
  std::vector<std::string> files = {GreyTiff(9, 9, std::string(81, 'x')),
                                    Bmp(8, 8, 8, 0, kPalette, std::string(64, 1)),
                                    Bmp(8, 1, 8, 1, kPalette, "\2\1\2\2\2\1\2\2")};
  for (const ImageFormat format : {ImageFormat::kJpeg, ImageFormat::kPng, ImageFormat::kWebP}) {
    files.push_back(EncodeImage(SmallPhoto(), format).value());
  }
  return files;
}

TEST(DecodeImage, ACutFileIsWholeOrRefused) {
  for (const std::string& file : FilesOfEveryFormat()) {
    const std::vector<int> whole = Values(DecodeImage(file).value());
    for (size_t missing = 1; missing + 12 < file.size(); missing += 1 + missing / 8) {
      const absl::StatusOr<Image> image = DecodeImage(file.substr(0, file.size() - missing));
      if (image.ok()) {
        EXPECT_TRUE(Values(*image) == whole) << file[0] << " without " << missing;
      } else {
        EXPECT_THAT(image, FailsWith("cut short")) << file[0] << " without " << missing;
      }
    }
  }
}

TEST(DecodeImage, ADamagedFileIsValidOrRefused) {
  std::mt19937 random(5);
  for (const std::string& file : FilesOfEveryFormat()) {
    for (int trial = 0; trial < 200; ++trial) {
      std::string damaged = file;
      damaged[random() % std::min<size_t>(file.size(), trial % 2 ? 200 : 5000)] ^= 1
                                                                                   << random() % 8;
      const absl::StatusOr<Image> image = DecodeImage(damaged);
      EXPECT_TRUE(image.ok() ? ValidateImage(*image).ok() : !image.status().message().empty());
    }
  }
}

TEST(ReadImage, GoesByContentAndNamesTheFile) {
  const std::filesystem::path folder = NewTempDir();
  const Image photo = SmallPhoto();
  ASSERT_OK(WriteImage(folder / "여름 사진.PNG", photo));
  std::filesystem::rename(folder / "여름 사진.PNG", folder / "여름 사진.jpg");
  EXPECT_TRUE(Values(ReadImage(folder / "여름 사진.jpg").value()) == Values(photo));
  ASSERT_OK(WriteFile(folder / "cut.jpg", SampleImageFile().substr(0, 9000)));
  EXPECT_THAT(ReadImage(folder / "cut.jpg"), FailsWith("cut.jpg: the JPEG image is cut short"));
  EXPECT_THAT(ReadImage(folder / "none.jpg"), FailsWith("none.jpg"));
  EXPECT_THAT(WriteImage(folder / "photo.gif", photo), FailsWith(".jpg, .png or .webp"));
}

TEST(EncodeImage, LossyFormatsStayClose) {
  const std::vector<int> want = Values(SmallPhoto());
  for (const ImageFormat format : {ImageFormat::kJpeg, ImageFormat::kWebP}) {
    const std::vector<int> got =
        Values(DecodeImage(EncodeImage(SmallPhoto(), format).value()).value());
    ASSERT_EQ(got.size(), want.size());
    size_t error = 0;
    for (size_t i = 0; i < got.size(); ++i) error += std::abs(got[i] - want[i]);
    EXPECT_LT(error, 4 * got.size());
  }
}

TEST(ValidateImage, NamesWhatIsWrong) {
  const uint8_t pixels[12] = {};
  EXPECT_OK(ValidateImage({pixels, 2, 2}));
  EXPECT_THAT(ValidateImage({nullptr, 2, 2}), FailsWith("null"));
  EXPECT_THAT(ValidateImage({pixels, 0, 2}), FailsWith("empty"));
  EXPECT_THAT(ValidateImage({pixels, 2, 2, PixelFormat::kRgba, 6}), FailsWith("row_bytes"));
  EXPECT_THAT(ValidateImage({pixels, 2, 2, static_cast<PixelFormat>(9)}), FailsWith("format"));
}

template <class Sample>
std::string RawTiff(const std::vector<Sample>& samples, int bands = 1) {
  const int format = std::is_floating_point_v<Sample> ? 3 : std::is_signed_v<Sample> ? 2 : 1;
  const std::string pixels(reinterpret_cast<const char*>(samples.data()),
                           samples.size() * sizeof(Sample));
  return TiffDirectory({{256, samples.size() / bands},
                        {257, 1},
                        {258, 8 * sizeof(Sample)},
                        {262, 1},
                        {273, 110},
                        {277, bands},
                        {279, pixels.size()},
                        {339, format}}) +
         pixels;
}

TEST(DecodeImage, BringsDeepSamplesToEightBits) {
  const CapturedWarnings warnings;
  EXPECT_THAT(Reds(RawTiff<float>({0, 0.2f, 1, NAN})), ElementsAre(0, 51, 255, 0));
  EXPECT_THAT(Reds(RawTiff<float>({3, 200})), ElementsAre(3, 200));
  EXPECT_THAT(Reds(RawTiff<uint16_t>({0x1234, 0xABCD})), ElementsAre(0x12, 0xAB));
  EXPECT_THAT(warnings.messages(), ::testing::IsEmpty());
  EXPECT_THAT(Reds(RawTiff<uint16_t>({29300, 29400, 29800})), ElementsAre(0, 51, 255));
  EXPECT_THAT(Reds(RawTiff<int16_t>({-100, 0, 400})), ElementsAre(0, 51, 255));
  EXPECT_THAT(Reds(GreyPng(3, 1, 16, "\0\x02\x00\x02\x33\x02\xff"s)), ElementsAre(0, 51, 255));
  EXPECT_THAT(warnings.messages(), ElementsAre(::testing::HasSubstr("16-bit")));
}

TEST(DecodeImage, TakesThreeBandsOfATiffAsColours) {
  const CapturedWarnings warnings;
  EXPECT_THAT(Values(DecodeImage(RawTiff<uint8_t>({1, 2, 3, 4}, 4)).value()), ElementsAre(1, 2, 3));
  EXPECT_THAT(warnings.messages(), ElementsAre(::testing::HasSubstr("first three bands")));
}

TEST(DecodeImage, NamesThePhoneFormatsThatItCannotRead) {
  EXPECT_THAT(DecodeImage("\0\0\0\x18"s + "ftypheic" + std::string(20, '\0')), FailsWith("HEIC"));
  EXPECT_THAT(DecodeImage("\0\0\0\x18"s + "ftypmif1\0\0\0\0avif"s), FailsWith("AVIF"));
}

// The colour bars of the two standards.
TEST(ToRgb, ReadsNv12AndI420WithOddSizesAndPadding) {
  const auto pixel = [](const YuvView& view, int x) {
    const Image image = ToRgb(view).value();
    return std::vector<double>(image.row(0) + 3 * x, image.row(0) + 3 * x + 3);
  };
  const auto is = [](double red, double green, double blue) {
    return ::testing::Pointwise(::testing::DoubleNear(1), std::vector{red, green, blue});
  };
  const uint8_t nv12[] = {81, 81, 41, 0, 0, 0, 90, 240, 240, 110, 0, 0};
  const uint8_t i420[] = {81, 81, 41, 90, 240, 240, 110};
  for (const YuvView& view : {YuvView::Nv12(nv12, 3, 1, 6), YuvView::I420(i420, 3, 1)}) {
    EXPECT_THAT(pixel(view, 1), is(255, 0, 0));
    EXPECT_THAT(pixel(view, 2), is(0, 0, 255));
  }
  const uint8_t green_709[] = {173, 42, 26};
  YuvView view = YuvView::I420(green_709, 1, 1);
  view.bt709 = true;
  EXPECT_THAT(pixel(view, 0), is(0, 255, 0));
  EXPECT_THAT(ToRgb(YuvView::Nv12(nv12, 3, 1, 2)), FailsWith("shorter"));
  EXPECT_THAT(ToRgb(YuvView::I420(nullptr, 3, 1)), FailsWith("null"));
}

}  // namespace
}  // namespace libreyolo
