#include "libreyolo/pipeline/read_frames.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <future>
#include <list>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/net/http.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/thread_pool.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/image/sample.h"
#include "libreyolo/image/signature.h"
#include "libreyolo/pipeline/player.h"

namespace libreyolo {
namespace {

using Kind = Source::Kind;
// Nothing, where the source turned out not to be an image.
using MaybeImage = std::optional<absl::StatusOr<Image>>;

bool IsNoImage(std::string_view head) {
  return head.size() >= kSignatureBytes && SignatureOf(head) == Signature::kNone;
}

absl::StatusOr<std::string_view> WholeImageIn(Pipe& pipe) {
  const std::string_view bytes = pipe.Peek(kMaxImageFileBytes + 1);
  if (std::ssize(bytes) <= kMaxImageFileBytes) return bytes;
  return absl::ResourceExhaustedError(
      absl::StrCat("the image is over ", kMaxImageFileBytes, " bytes."));
}

// A first look at a source.
struct Glance {
  bool IsUnanswered(const Source& source) const {
    return source.may_be_live() && image && absl::IsUnavailable(image->status());
  }

  MaybeImage image;
  std::unique_ptr<HttpBody> body;  // Of a video that can be played from the same connection.
};

// FFmpeg has to seek in most MP4 and AVI files, and to fetch what a playlist names.
bool NeedsFurtherRequests(HttpBody& body) {
  const std::string_view head = body.pipe().Peek(8);
  return !body.is_multipart() &&
         (head.starts_with("#EXTM3U") || head.starts_with("<") ||
          (body.has_length() && (head.ends_with("ftyp") || head.starts_with("RIFF"))));
}

class Reader {
 public:
  explicit Reader(PlayerContext& context)
      : context_(context), sources_(context.sources), options_(context.options) {
    if (sources_.pipe != nullptr) sources_.pipe->StopWhen(context.stopped);
  }

  void ReadAll() {
    // So that no source can keep a camera waiting, those that may be live start first.
    const bool has_live = std::ranges::any_of(sources_.items, &Source::live);
    std::vector<int64_t> in_order;
    for (int64_t i = 0; i < std::ssize(sources_.items);
         i += options_.sequence.empty() ? 1 : options_.vid_stride) {
      const Source& source = sources_.items[i];
      const bool at_once = options_.videos_at_once && source.kind == Kind::kVideo;
      if (source.live() || (((has_live && source.may_be_live()) || at_once) && HasRoom())) {
        Beside(source,
               [this, i, has_live] { DeliverOrAwait(i, GlanceAt(sources_.items[i]), has_live); });
      } else {
        in_order.push_back(i);
      }
    }
    ReadInOrder(in_order);
    for (const auto& [index, status] : unanswered_) {
      if (!found_live_) {
        Deliver(index, {status}, /*has_thread=*/false);
      } else {
        Beside(sources_.items[index],
               [this, index, status] { DeliverOrAwait(index, {status}, /*among_cameras=*/true); });
      }
    }
    for (std::future<void>& thread : threads_) thread.get();
  }

 private:
  bool HasRoom() const { return threads_.size() < kMostStreams; }

  template <class Work>
  void Beside(const Source& source, Work work) {
    if (HasRoom()) return threads_.push_back(std::async(std::launch::async, std::move(work)));
    const std::string cause =
        absl::StrCat("one run reads at most ", kMostStreams, " streams. Split them with shard.");
    context_.queue.Push(
        {&source, About(DisplayName(source.location), absl::ResourceExhaustedError(cause))});
  }

  void ReadInOrder(std::span<const int64_t> indices) {
    ThreadPool pool(static_cast<int>(std::min<size_t>(context_.threads, indices.size())));
    while (!indices.empty() && !context_.stopped()) {
      std::vector<Glance> glances(std::min<size_t>(context_.threads, indices.size()));
      pool.ParallelFor(std::ssize(glances), [&](int64_t i) {
        glances[i] = GlanceAt(sources_.items[indices[i]]);
        // A server would not keep a file waiting while those before it are played.
        if (i > 0 && glances[i].body && glances[i].body->has_length()) glances[i].body = nullptr;
      });
      for (size_t i = 0; i < glances.size() && !context_.stopped(); ++i) {
        if (glances[i].IsUnanswered(sources_.items[indices[i]]) &&
            unanswered_.size() < kMostStreams) {
          unanswered_.emplace_back(indices[i], glances[i].image->status());
        } else {
          Deliver(indices[i], std::move(glances[i]), /*has_thread=*/false);
        }
      }
      indices = indices.subspan(glances.size());
    }
  }

  // Among cameras, an address that does not answer is most likely one more.
  void DeliverOrAwait(int64_t index, Glance glance, bool among_cameras) {
    const Source& source = sources_.items[index];
    if (among_cameras && glance.IsUnanswered(source)) return Player(context_, source).Await();
    Deliver(index, std::move(glance), /*has_thread=*/true);
  }

  void Deliver(int64_t index, Glance glance, bool has_thread) {
    const Source& source = sources_.items[index];
    if (!glance.image) {
      const auto player = std::make_shared<Player>(context_, source, std::move(glance.body));
      if (has_thread || !player->IsLive()) return player->Run();
      found_live_ = true;
      return Beside(source, [player] { player->Run(); });
    }
    Frame frame = {&source, glance.image->status()};
    if (frame.status.ok()) {
      frame.image = *std::move(*glance.image);
      frame.stem = source.stem;
      if (!options_.sequence.empty()) {
        frame.clip = options_.sequence;
        frame.index = index;
        frame.seconds = static_cast<double>(index) / options_.sequence_fps;
        frame.fps = options_.sequence_fps / options_.vid_stride;
      }
    }
    // After a stop, an error only says that the reading was cut off.
    if (!context_.stopped()) context_.queue.Push(std::move(frame));
  }

  Glance GlanceAt(const Source& source) const {
    const bool may_be_image = source.kind == Kind::kImage || source.kind == Kind::kUnknown;
    return may_be_image && IsHttpUrl(source.location) ? Fetched(source) : Glance{AsImage(source)};
  }

  MaybeImage AsImage(const Source& source) const {
    if (source.kind == Kind::kSample) return DecodeImage(SampleImageFile());
    if (source.kind == Kind::kPipe) return PipedImage(source.location);
    if (std::error_code absent;
        source.is_file() && std::filesystem::is_other(source.location, absent)) {
      return absl::InvalidArgumentError(
          source.location + ": it is a pipe or a device, which can only be the one source.");
    }
    if (source.kind != Kind::kImage && source.kind != Kind::kUnknown) return std::nullopt;
    if (source.kind == Kind::kUnknown) {
      char head[kSignatureBytes];
      std::ifstream file(source.location, std::ios::binary);
      if (file.read(head, sizeof head) && IsNoImage({head, sizeof head})) return std::nullopt;
    }
    return ReadImage(source.location);
  }

  MaybeImage PipedImage(const std::string& name) const {
    if (IsNoImage(sources_.pipe->Peek(kSignatureBytes))) return std::nullopt;
    LY_ASSIGN_OR_RETURN(const std::string_view bytes, About(name, WholeImageIn(*sources_.pipe)));
    // The end of one JPEG or PNG, and the start of the next.
    if (bytes.find("\xFF\xD9\xFF\xD8") != bytes.npos ||
        bytes.find("\x60\x82\x89PNG") != bytes.npos) {
      Warn(name + ": only the first of its images is read. Pipe their paths, or a video.");
    }
    return About(name, DecodeImage(bytes));
  }

  Glance Fetched(const Source& source) const {
    const std::string name = DisplayName(source.location);
    absl::StatusOr<std::unique_ptr<HttpBody>> opened =
        HttpBody::Open(source.location, context_.stopped);
    if (!opened.ok()) return {About(name, opened.status())};
    HttpBody& body = **opened;
    if (body.is_multipart() ||
        (source.kind == Kind::kUnknown && IsNoImage(body.pipe().Peek(kSignatureBytes))))
      return {.body = NeedsFurtherRequests(body) ? nullptr : *std::move(opened)};
    const absl::StatusOr<std::string_view> bytes = WholeImageIn(body.pipe());
    const absl::Status status = bytes.ok() ? body.status() : bytes.status();
    return {About(name, status.ok() ? DecodeImage(*bytes) : status)};
  }

  PlayerContext& context_;
  const Sources& sources_;
  const FrameOptions& options_;
  // Whether these are cameras is decided once the other sources are known.
  std::vector<std::pair<int64_t, absl::Status>> unanswered_;
  bool found_live_ = false;
  std::list<std::future<void>> threads_;  // Last, as they use the rest.
};

}  // namespace

void ReadFrames(const Sources& sources, const FrameOptions& options, int threads,
                const std::function<bool()>& stopped, FrameQueue& queue) {
  PlayerContext context = {sources, options, threads, stopped, queue};
  Reader(context).ReadAll();
}

}  // namespace libreyolo
