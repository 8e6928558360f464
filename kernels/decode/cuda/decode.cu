#include "kernels/decode/cuda/decode.h"

#include <string.h>

#include "kernels/cuda/each.h"
#include "quant/host_device.h"

namespace libreyolo::kernels::cuda {
namespace {

using Kind = Rows::Kind;

constexpr int kSuppressThreads = 1024;
constexpr int kGone = -1, kEnd = -2;  // In place of a candidate's class.
constexpr long kLastIndex = 0xFFFFFFFF;

LY_HOST_DEVICE float At(const Rows::Matrix& m, long row, long column) {
  return m.data[row * m.row_stride + column * m.column_stride];
}

// Positive floats order as their bits do. Of equals, the earlier proposal has the larger key.
LY_HOST_DEVICE long KeyOf(float confidence, long index) {
  int bits;
  memcpy(&bits, &confidence, sizeof bits);
  return static_cast<long>(bits) << 32 | (kLastIndex - index);
}

struct OneKey {
  Propose job;

  LY_HOST_DEVICE void operator()(long i) const {
    const Rows& rows = job.rows;
    const bool every_class = rows.kind == Kind::kCorners || rows.kind == Kind::kQuerySigmoid;
    const long row = every_class ? i / rows.columns : i;
    long column = every_class ? i % rows.columns : 0;
    float confidence = At(rows.scores, row, column), check = confidence;
    if (rows.kind == Kind::kQuerySigmoid) confidence = 1 / (1 + expf(-confidence));
    if (!every_class) {
      const bool softmax = rows.kind == Kind::kQuerySoftmax;
      float largest = confidence, total = 0;
      for (int c = 1; softmax && c < rows.columns; ++c)
        largest = fmaxf(largest, At(rows.scores, row, c));
      confidence = -1;
      for (int c = 0; c < rows.columns; ++c) {
        const float score = At(rows.scores, row, c),
                    weight = softmax ? expf(score - largest) : score * At(rows.boxes, row, 4);
        total += weight;
        if (weight > confidence && rows.classes[c] != Rows::kNoClass)
          confidence = weight, column = c;
      }
      check = total;
      if (softmax) confidence /= total;
    }
    for (int c = 0; c < 4 && (column == 0 || !every_class); ++c) check += At(rows.boxes, row, c);
    if (check != check) job.counters->met_nan = 1;
    const bool wanted = confidence > job.threshold && rows.classes[column] != Rows::kUnwanted;
    job.keys[i] = wanted ? KeyOf(confidence, row * rows.columns + column) : 0;
  }
};

struct OneCandidate {
  Suppress job;

  LY_HOST_DEVICE void operator()(long i) const {
    Found& one = job.candidates[i];
    one.class_id = kEnd;
    if (job.keys[i] == 0) return;
    const Rows& rows = job.rows;
    const long index = kLastIndex - (job.keys[i] & kLastIndex), row = index / rows.columns;
    const float a = At(rows.boxes, row, 0), b = At(rows.boxes, row, 1), c = At(rows.boxes, row, 2),
                d = At(rows.boxes, row, 3);
    one = rows.kind == Kind::kCorners ? Found{a, b, c, d}
                                      : Found{a - c / 2, b - d / 2, a + c / 2, b + d / 2};
    const int bits = static_cast<int>(job.keys[i] >> 32);
    memcpy(&one.confidence, &bits, sizeof bits);
    one.class_id = rows.classes[index % rows.columns];
    const bool queries = rows.kind == Kind::kQuerySigmoid || rows.kind == Kind::kQuerySoftmax;
    const auto unplace = [&](float& value, float offset, float scale, float limit) {
      value = queries ? value * limit : fminf(fmaxf((value - offset) / scale, 0), limit);
    };
    unplace(one.x1, job.left, job.scale_x, job.width);
    unplace(one.x2, job.left, job.scale_x, job.width);
    unplace(one.y1, job.top, job.scale_y, job.height);
    unplace(one.y2, job.top, job.scale_y, job.height);
    if (!queries && !(one.x2 > one.x1 && one.y2 > one.y1)) one.class_id = kGone;
  }
};

LY_HOST_DEVICE float Iou(const Found& a, const Found& b) {
  const float width = fminf(a.x2, b.x2) - fmaxf(a.x1, b.x1),
              height = fminf(a.y2, b.y2) - fmaxf(a.y1, b.y1);
  if (width <= 0 || height <= 0) return 0;
  const float shared = width * height;
  return shared / ((a.x2 - a.x1) * (a.y2 - a.y1) + (b.x2 - b.x1) * (b.y2 - b.y1) - shared);
}

// Every thread of one block walks the candidates. At each survivor, `together` has each thread
// strike out its share of the later ones, and waits for all. No thread reads past a survivor
// before.
template <class Together>
LY_HOST_DEVICE void KeepSurvivors(const Suppress& job, Together together) {
  int found = 0;
  for (int i = 0; i < job.count && found < job.most; ++i) {
    const Found best = job.candidates[i];
    if (best.class_id == kEnd) break;
    if (best.class_id == kGone) continue;
    together([&](int thread) {
      if (thread == 0) job.found[found] = best, job.counters->found = found + 1;
      for (int j = i + 1 + thread;
           job.iou < 1 && j < job.count && job.candidates[j].class_id != kEnd;
           j += kSuppressThreads) {
        Found& other = job.candidates[j];
        if ((job.agnostic || other.class_id == best.class_id) && Iou(best, other) > job.iou)
          other.class_id = kGone;
      }
    });
    ++found;
  }
}

struct InBlock {
  template <class Share>
  LY_HOST_DEVICE void operator()(const Share& share) const {
#ifdef __CUDA_ARCH__
    share(static_cast<int>(threadIdx.x));
    __syncthreads();
#else
    for (int thread = kSuppressThreads - 1; thread >= 0; --thread) share(thread);
#endif
  }
};

__global__ void __launch_bounds__(kSuppressThreads) SuppressKernel(const Suppress job) {
  KeepSurvivors(job, InBlock());
}

}  // namespace

cudaError_t Launch(const Propose& job, cudaStream_t stream) {
  return ForEach(job.rows.proposals(), OneKey{job}, stream);
}

cudaError_t Launch(const Suppress& job, cudaStream_t stream) {
  const cudaError_t error = ForEach(job.count, OneCandidate{job}, stream);
  if (error != cudaSuccess) return error;
  if (stream == OnHost()) {
    KeepSurvivors(job, InBlock());
    return cudaSuccess;
  }
  SuppressKernel<<<1, kSuppressThreads, 0, stream>>>(job);
  return cudaGetLastError();
}

}  // namespace libreyolo::kernels::cuda
