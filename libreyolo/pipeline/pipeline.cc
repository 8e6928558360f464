#include "libreyolo/pipeline/pipeline.h"

#include <algorithm>
#include <future>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/thread_pool.h"
#include "libreyolo/pipeline/frame_queue.h"

namespace libreyolo {
namespace {

absl::Status Predict(const Stages& stages, int batch, const std::function<bool()>& stopped,
                     FrameQueue& decoded, FrameQueue& predicted) {
  for (std::vector<Frame> frames; !(frames = decoded.Pop(batch)).empty() && !stopped();) {
    std::vector<Frame*> good;
    for (Frame& frame : frames) {
      if (frame.has_image()) good.push_back(&frame);
    }
    if (!good.empty()) LY_RETURN_IF_ERROR(stages.predict(good));
    for (Frame& frame : frames) {
      stages.follow(frame);
      predicted.Push(std::move(frame));
    }
  }
  return absl::OkStatus();
}

absl::Status Write(const Stages& stages, int threads, FrameQueue& predicted) {
  ThreadPool pool(threads);
  while (true) {
    std::vector<Frame> frames = predicted.Pop(threads);
    if (frames.empty()) return absl::OkStatus();
    std::vector<absl::Status> saved(frames.size());
    pool.ParallelFor(std::ssize(frames), [&](int64_t i) {
      if (frames[i].has_image()) saved[i] = stages.save(frames[i]);
    });
    for (size_t i = 0; i < frames.size(); ++i) {
      LY_RETURN_IF_ERROR(saved[i]);
      LY_RETURN_IF_ERROR(stages.report(frames[i]));
    }
  }
}

}  // namespace

absl::Status RunPipeline(const Sources& sources, const PipelineOptions& options,
                         const Stages& stages, const std::atomic<bool>& stop) {
  FrameQueue decoded(options.batch), predicted(options.batch);
  const std::function<bool()> stopped = [&] { return stop || predicted.closed(); };
  // However a stage ends, even by an exception, it closes its queues, which ends its neighbours.
  std::future<void> reading;
  std::future<absl::Status> writing;
  absl::Status status;
  {
    const absl::Cleanup close = [&] {
      predicted.Close();
      decoded.Close();
    };
    reading = std::async(std::launch::async, [&] {
      const absl::Cleanup close_decoded = [&] { decoded.Close(); };
      ReadFrames(sources, options.frames, options.io_threads, stopped, decoded);
    });
    writing = std::async(std::launch::async, [&] {
      const absl::Cleanup close_predicted = [&] { predicted.Close(); };
      return Write(stages, options.io_threads, predicted);
    });
    status = Predict(stages, options.batch, stopped, decoded, predicted);
  }
  reading.get();
  status.Update(writing.get());
  return status;
}

}  // namespace libreyolo
