// Dividing a kernel's work into tasks, and the memory that a task works in.
#ifndef KERNELS_COMMON_WORK_H_
#define KERNELS_COMMON_WORK_H_

#include <algorithm>
#include <cstdint>

namespace libreyolo::kernels {

template <class T>
constexpr T DivideUp(T count, T unit) {
  return (count + unit - 1) / unit;
}

template <class T>
constexpr T RoundUp(T count, T unit) {
  return DivideUp(count, unit) * unit;
}

struct Range {
  int begin = 0, end = 0;

  int size() const { return end - begin; }
};

// Cuts [0, total) at multiples of `unit` into nearly equal blocks. None is longer than `longest`
// rounded up to a unit, and where possible their number is a multiple of `threads`.
class Blocks {
 public:
  Blocks(int total, int unit, int longest, int threads)
      : total_(total),
        unit_(unit),
        units_(DivideUp(total, unit)),
        count_(std::min(units_, RoundUp(DivideUp(units_, DivideUp(longest, unit)), threads))) {}

  int count() const { return count_; }
  Range operator[](int64_t index) const { return {Start(index), Start(index + 1)}; }

 private:
  int Start(int64_t index) const {
    return std::min(total_, static_cast<int>(index * units_ / count_) * unit_);
  }

  int total_, unit_, units_, count_;
};

// Returns this thread's working memory, aligned to a cache line. The next call may move it.
float* ThreadScratch(int64_t floats);

}  // namespace libreyolo::kernels

#endif  // KERNELS_COMMON_WORK_H_
