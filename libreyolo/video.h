// Reads files, cameras and streams with VideoReader, and writes MP4 files with VideoWriter. FFmpeg
// is loaded at first use.
#ifndef LIBREYOLO_VIDEO_H_
#define LIBREYOLO_VIDEO_H_

#include "libreyolo/video/reader.h"  // IWYU pragma: export
#include "libreyolo/video/writer.h"  // IWYU pragma: export

#endif  // LIBREYOLO_VIDEO_H_
