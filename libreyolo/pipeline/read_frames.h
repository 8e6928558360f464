// The first stage of the pipeline: from sources to decoded frames.
#ifndef LIBREYOLO_PIPELINE_READ_FRAMES_H_
#define LIBREYOLO_PIPELINE_READ_FRAMES_H_

#include <functional>
#include <string>

#include "libreyolo/pipeline/frame_queue.h"
#include "libreyolo/pipeline/sources.h"

namespace libreyolo {

struct FrameOptions {
  int vid_stride = 1;
  // Keeps every frame of a live source, however late, rather than only the newest.
  bool stream_buffer = false;
  // How long to keep trying to reach a live source that has dropped.
  double reconnect_seconds = 30;
  // If not empty, the images are the frames of one clip of this name.
  std::string sequence;
  double sequence_fps = 30;
  // Goes on trying beyond `reconnect_seconds` for as long as another live source gives frames.
  bool reconnects_while_others_run = true;
  bool videos_at_once = false;  // Reads video files side by side, as live sources always are.
};

// The most live sources, or videos at once, that one run reads.
inline constexpr int kMostStreams = 256;

// Returns when all are read, or soon after `stopped` turns true. Each live source has a thread of
// its own, and the others are read in order. A source that fails gives a frame with the error,
// after whatever could be read of it.
void ReadFrames(const Sources& sources, const FrameOptions& options, int threads,
                const std::function<bool()>& stopped, FrameQueue& queue);

}  // namespace libreyolo

#endif  // LIBREYOLO_PIPELINE_READ_FRAMES_H_
