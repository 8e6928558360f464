// Draws any task's results on their image, and writes images.
//
//   libreyolo::DrawResults(results, image);
//   absl::Status saved = libreyolo::WriteImage("drawn.jpg", image);
#ifndef LIBREYOLO_DRAW_H_
#define LIBREYOLO_DRAW_H_

#include "libreyolo/image/encode.h"       // IWYU pragma: export
#include "libreyolo/tasks/detect/draw.h"  // IWYU pragma: export
#include "libreyolo/tasks/tasks.h"        // IWYU pragma: export

#endif  // LIBREYOLO_DRAW_H_
