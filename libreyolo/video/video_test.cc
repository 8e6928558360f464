#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "libreyolo/base/files.h"
#include "libreyolo/base/net/test_server.h"
#include "libreyolo/image/canvas.h"
#include "libreyolo/testing/testing.h"
#include "libreyolo/video/lag_guard.h"
#include "libreyolo/video/reader.h"
#include "libreyolo/video/writer.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;
using ::testing::DoubleNear;
using ::testing::Pointwise;

constexpr Colour kRed = {220, 30, 30}, kGreen = {30, 200, 60};

// Green, with a red top left quarter.
fs::path WriteClip(ImageSize size, const std::vector<double>& times) {
  const fs::path path = NewTempDir() / "a:b 100%d.mp4";
  const auto writer = VideoWriter::Create(path, size, 10).value();
  Image image(size);
  Canvas(image).Fill(kGreen);
  Canvas(image).FillRect({0, 0, size.width / 2, size.height / 2}, kRed);
  for (const double seconds : times) EXPECT_OK(writer->Add(image, seconds));
  EXPECT_FALSE(fs::exists(path));
  EXPECT_OK(writer->Finish());
  return path;
}

std::vector<double> Tenths(int count) {
  std::vector<double> times;
  for (int i = 0; i < count; ++i) times.push_back(i / 10.0);
  return times;
}

struct Clip {
  std::vector<double> times;
  Image last;
  absl::Status status;
};

Clip ReadClip(const VideoInput& input) {
  const auto reader = VideoReader::Open(input);
  Clip clip = {.status = reader.status()};
  while (clip.status.ok()) {
    const absl::StatusOr<bool> more = (*reader)->Advance();
    clip.status = more.status();
    if (!more.value_or(false)) break;
    clip.times.push_back((*reader)->seconds());
    clip.last = (*reader)->Pixels().value();
  }
  return clip;
}

Clip ReadBytes(const std::string& bytes) {
  const fs::path path = NewTempDir() / "clip.mp4";
  EXPECT_OK(WriteFile(path, bytes));
  return ReadClip({.location = path});
}

bool Shows(const Image& image, int x, int y, Colour colour) {
  const uint8_t* pixel = image.row(y) + 3 * x;
  return std::max({std::abs(pixel[0] - colour.red), std::abs(pixel[1] - colour.green),
                   std::abs(pixel[2] - colour.blue)}) <= 6;
}

TEST(Video, KeepsTimesAndColours) {
  const std::vector<double> times = {0, 0.1, 0.2, 0.7, 0.8};
  const Clip clip = ReadClip({.location = WriteClip({51, 71}, times)});
  ASSERT_OK(clip.status);
  EXPECT_THAT(clip.times, Pointwise(DoubleNear(1e-4), times));
  ASSERT_EQ(clip.last.size(), (ImageSize{50, 70}));
  EXPECT_TRUE(Shows(clip.last, 0, 0, kRed));
  EXPECT_TRUE(Shows(clip.last, 60, 40, kGreen));
  // The encoder pads a partial block with grey, which rings, but the corner is still green.
  const uint8_t* corner = clip.last.row(49) + 3 * 69;
  EXPECT_GT(corner[1], 2 * std::max(corner[0], corner[2]));
}

TEST(Video, ScalesWhatTheEncoderCannotTake) {
  EXPECT_EQ(ReadClip({.location = WriteClip({1, 1}, {0})}).last.size(), (ImageSize{16, 16}));
  EXPECT_EQ(ReadClip({.location = WriteClip({64, 8192}, {0})}).last.size(), (ImageSize{32, 4096}));
}

TEST(Video, IsH264WithItsIndexFirstAndSoReadsFromAPipe) {
  const std::string bytes = ReadFile(WriteClip({48, 64}, Tenths(20)), 1 << 20).value();
  EXPECT_LT(bytes.find("avcC"), bytes.find("mdat"));
  size_t at = 0;
  const Clip clip = ReadClip({.kind = VideoInput::Kind::kPipe, .read = [&](std::span<char> buffer) {
                                const size_t size = bytes.copy(
                                    buffer.data(), std::min<size_t>(buffer.size(), 100), at);
                                at += size;
                                return size;
                              }});
  EXPECT_OK(clip.status);
  EXPECT_EQ(clip.times.size(), 20u);
}

TEST(Video, AppliesTheDisplayMatrix) {
  std::string bytes = ReadFile(WriteClip({48, 64}, {0}), 1 << 20).value();
  // ISO 14496-12 maps (x, y) to (a x + c y, b x + d y); the top left corner goes with it.
  const struct {
    int a, b, c, d;
    bool right, bottom;
  } kCases[] = {{1, 0, 0, 1, false, false}, {-1, 0, 0, 1, true, false}, {-1, 0, 0, -1, true, true},
                {1, 0, 0, -1, false, true}, {0, 1, 1, 0, false, false}, {0, 1, -1, 0, true, false},
                {0, -1, -1, 0, true, true}, {0, -1, 1, 0, false, true}};
  for (const auto& [a, b, c, d, right, bottom] : kCases) {
    const size_t matrix = bytes.find("tkhd") + 44;
    for (const auto& [index, value] : {std::pair(0, a), {1, b}, {3, c}, {4, d}}) {
      bytes.replace(matrix + 4 * index, 2,
                    {static_cast<char>(value >> 8), static_cast<char>(value)});
    }
    const Image image = ReadBytes(bytes).last;
    ASSERT_EQ(image.size(), (a != 0 ? ImageSize{48, 64} : ImageSize{64, 48}));
    EXPECT_TRUE(Shows(image, right ? image.width() - 1 : 0, bottom ? image.height() - 1 : 0, kRed))
        << a << b << c << d;
  }
}

TEST(Video, GivesTheFramesBeforeACutAndThenSaysSo) {
  const std::string bytes = ReadFile(WriteClip({48, 64}, Tenths(60)), 1 << 20).value();
  const size_t frames_at = bytes.find("mdat");
  for (const size_t size : {(frames_at + bytes.size()) / 2, bytes.size() - 3}) {
    const Clip clip = ReadBytes(bytes.substr(0, size));
    EXPECT_THAT(clip.status, FailsWith("cut short")) << size;
    EXPECT_GT(clip.times.size(), 10u);
  }
  EXPECT_THAT(ReadBytes(bytes.substr(0, frames_at / 2)).status, FailsWith("cut short"));
}

TEST(Video, NamesWhatIsNotAVideo) {
  EXPECT_THAT(ReadBytes("").status, FailsWith("empty"));
  EXPECT_THAT(ReadBytes("<html>Sign in</html>").status, FailsWith("neither an image nor a video"));
  const fs::path missing = NewTempDir() / "missing";
  EXPECT_TRUE(absl::IsNotFound(ReadClip({.location = missing}).status));
  EXPECT_TRUE(absl::IsNotFound(ReadClip({VideoInput::Kind::kCamera, missing}).status));
}

size_t BigEndian(const std::string& bytes, size_t at, size_t count) {
  size_t number = 0;
  for (size_t i = 0; i < count; ++i) number = number << 8 | static_cast<uint8_t>(bytes[at + i]);
  return number;
}

// The MP4's frames with start codes in place of lengths. The first has the parameter sets too.
std::vector<std::string> AnnexBFrames(const std::string& mp4) {
  const std::string start_code("\0\0\0\1", 4);
  const size_t sizes = mp4.find("stsz") + 16;
  std::vector<std::string> frames(BigEndian(mp4, sizes - 4, 4));
  size_t at = mp4.find("avcC") + 10;
  for (int set = 0; set < 2; ++set) {
    const size_t length = BigEndian(mp4, at, 2);
    frames[0] += start_code + mp4.substr(at + 2, length);
    at += length + 3;
  }
  at = mp4.find("mdat") + 4;
  for (size_t i = 0; i < frames.size(); ++i) {
    for (const size_t end = at + BigEndian(mp4, sizes + 4 * i, 4); at < end;) {
      const size_t length = BigEndian(mp4, at, 4);
      frames[i] += start_code + mp4.substr(at + 4, length);
      at += 4 + length;
    }
  }
  return frames;
}

constexpr size_t kTransportPacketSize = 188;

// An MPEG transport stream at ten frames a second, whose clock and packet counter start at zero.
std::string TransportStream(const std::vector<std::string>& frames) {
  const auto bytes = [](auto... values) { return std::string{static_cast<char>(values)...}; };
  constexpr size_t kPayloadSize = kTransportPacketSize - 4;
  std::string stream;
  for (size_t i = 0; i < frames.size(); ++i) {
    const size_t time = 9000 * i;
    std::string payload = bytes(0, 0, 1, 0xE0, 0, 0, 0x80, 0x80, 5, 0x21, time >> 22,
                                time >> 14 | 1, time >> 7, time << 1 | 1) +
                          frames[i];
    payload.resize((payload.size() + kPayloadSize - 1) / kPayloadSize * kPayloadSize);
    for (size_t at = 0; at < payload.size(); at += kPayloadSize) {
      const size_t counter = stream.size() / kTransportPacketSize % 16;
      stream += bytes(0x47, at == 0 ? 0x41 : 0x01, 0, 0x10 | counter);
      stream += payload.substr(at, kPayloadSize);
    }
  }
  return stream;
}

TEST(Video, TellsJoinedSegmentsFromLostPackets) {
  const std::string mp4 = ReadFile(WriteClip({48, 64}, Tenths(20)), 1 << 20).value();
  const std::string segment = TransportStream(AnnexBFrames(mp4));
  // The packet counter must jump at the join.
  ASSERT_NE(segment.size() / kTransportPacketSize % 16, 0u);
  const Clip joined = ReadBytes(segment + segment);
  EXPECT_OK(joined.status);
  EXPECT_THAT(joined.times, Pointwise(DoubleNear(1e-3), Tenths(40)));

  std::string damaged = segment;
  damaged.erase(8 * kTransportPacketSize, kTransportPacketSize);
  EXPECT_THAT(ReadBytes(damaged + segment).status, FailsWith("damaged"));
}

// Inserts `box` at the end of the video's sample description, and moves the frames' offsets with
// it.
std::string WithSampleBox(std::string mp4, const std::string& box) {
  const auto grow = [&](size_t at) {
    const size_t grown = BigEndian(mp4, at, 4) + box.size();
    for (size_t i = 0; i < 4; ++i) mp4[at + i] = static_cast<char>(grown >> (24 - 8 * i));
  };
  const size_t description = mp4.find("stsd");
  grow(mp4.find("avc1", description) - 4);
  for (const char* parent : {"moov", "trak", "mdia", "minf", "stbl", "stsd"})
    grow(mp4.find(parent) - 4);
  grow(mp4.find("stco") + 12);
  return mp4.insert(mp4.find("stts") - 4, box);
}

TEST(Video, HasTheShapeThatPlayersShow) {
  const std::string bytes = ReadFile(WriteClip({48, 64}, {0}), 1 << 20).value();
  const Clip clip = ReadBytes(WithSampleBox(bytes, {"\0\0\0\x10pasp\0\0\0\3\0\0\0\2", 16}));
  ASSERT_EQ(clip.last.size(), (ImageSize{48, 96}));
  EXPECT_TRUE(Shows(clip.last, 40, 0, kRed));
  EXPECT_TRUE(Shows(clip.last, 56, 0, kGreen));
}

TEST(Video, ItsCodecsReadAGifAsAnImage) {
  const std::string gif("GIF89a\1\0\1\0\x80\0\0\xDC\x1E\x1E\0\0\0,\0\0\0\0\1\0\1\0\0\2\2D\1\0;",
                        35);
  EnableVideoCodecsForImages();
  ASSERT_OK_AND_ASSIGN(const Image image, DecodeImage(gif));
  EXPECT_TRUE(Shows(image, 0, 0, kRed));
  EXPECT_THAT(DecodeImage(gif.substr(0, 9)), FailsWith("GIF"));
}

TEST(Video, GoesThroughTheProxyOfItsScheme) {
  const std::string bytes = ReadFile(WriteClip({48, 64}, Tenths(3)), 1 << 20).value();
  const TestServer proxy(
      [&](const TestServer::Request&) { return TestServer::Reply{.body = bytes}; });
  const TestServer origin([](const TestServer::Request&) { return TestServer::Reply{404}; });
  const VideoInput input = {VideoInput::Kind::kUrl, origin.Url("/clip.mp4")};
  for (const char* name : {"http_proxy", "no_proxy", "NO_PROXY"}) unsetenv(name);
  setenv("ALL_PROXY", proxy.Url().c_str(), 1);
  EXPECT_EQ(ReadClip(input).times.size(), 3u);
  setenv("NO_PROXY", "127.0.0.1,localhost", 1);
  EXPECT_THAT(ReadClip(input).status, FailsWith("404"));
  unsetenv("ALL_PROXY");
}

// Plays 25 frames a second with a key frame in each, and returns the delay and the skips of the
// last four.
std::pair<double, int> PlayLive(double decoding_seconds, double stall_seconds) {
  LagGuard guard;
  double now = 0, delay = 0;
  int skips = 0;
  for (int frame = 0; frame < 2500; ++frame) {
    const double sent = frame / 25.0 + (frame >= 60 ? stall_seconds : 0);
    now = std::max(now, sent);
    const bool skipped = guard.Skips(now - frame / 25.0, frame % 25 == 0);
    now += skipped ? 0 : decoding_seconds;
    if (frame < 2400) continue;
    skips += skipped;
    delay = std::max(delay, now - sent);
  }
  return {delay, skips};
}

TEST(LagGuard, BoundsTheDelayOfSlowDecodingAndForgivesAStall) {
  EXPECT_LT(PlayLive(0.2, 0).first, 1.5);
  EXPECT_EQ(PlayLive(0.01, 0).second, 0);
  EXPECT_EQ(PlayLive(0.01, 7).second, 0);
}

}  // namespace
}  // namespace libreyolo
