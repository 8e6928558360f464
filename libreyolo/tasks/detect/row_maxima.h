#ifndef LIBREYOLO_TASKS_DETECT_ROW_MAXIMA_H_
#define LIBREYOLO_TASKS_DETECT_ROW_MAXIMA_H_

#include <cstddef>
#include <span>

namespace libreyolo {

// Sets `maxima[i]` to the largest of the `columns` values at `rows + i * row_stride`. Returns false
// if any value is NaN or infinite.
bool RowMaxima(const float* rows, ptrdiff_t row_stride, int columns, std::span<float> maxima);

}  // namespace libreyolo

#endif  // LIBREYOLO_TASKS_DETECT_ROW_MAXIMA_H_
