// The last step of every convolution: addend, activation, residual, store.
#if defined(KERNELS_CONV_CPU_EPILOGUE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNELS_CONV_CPU_EPILOGUE_INL_H_
#undef KERNELS_CONV_CPU_EPILOGUE_INL_H_
#else
#define KERNELS_CONV_CPU_EPILOGUE_INL_H_
#endif

#include "kernels/common/vector-inl.h"
#include "kernels/common/work.h"
#include "kernels/conv/conv.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {

// Where a convolution's sums for one image go.
struct Destination {
  Destination(const ConvArgs& args, int image, Response response)
      : out(args.output.Pixel(image, 0)),
        out_stride(args.output.pixel_stride),
        response(response),
        addend(args.addend.Pixel(image, 0)),
        addend_stride(args.addend.pixel_stride),
        width(args.output.width),
        addend_repeats(addend ? width / args.addend.width : 1),
        residual(args.residual.Pixel(image, 0)),
        residual_stride(args.residual.pixel_stride) {}

  // Rows of scratch memory, of which the first stands for pixel `first`.
  Destination(float* rows, int64_t stride, int first, Response response)
      : out(rows), out_stride(stride), first_pixel(first), response(response) {}

  const float* AddendOf(int pixel) const {
    if (addend_repeats > 1) {
      const int y = pixel / width / addend_repeats, x = pixel % width / addend_repeats;
      pixel = y * (width / addend_repeats) + x;
    }
    return addend + pixel * addend_stride;
  }

  float* out;
  int64_t out_stride;
  int first_pixel = 0;
  Response response;
  const float* addend = nullptr;
  int64_t addend_stride = 0;
  int width = 0, addend_repeats = 1;
  const float* residual = nullptr;
  int64_t residual_stride = 0;
};

// `sums` has rows up to the next multiple of four.
void FinishRows(const float* sums, int64_t stride, Range pixels, Range channels, Destination to);

// Finishes `count` consecutive pixels, or the first four. The sums of missing ones are ignored.
class QuadWriter {
 public:
  HWY_INLINE QuadWriter(const Destination& to, int pixel, int count)
      : count_(count),
        response_(to.response),
        out_(to.out + (pixel - to.first_pixel) * to.out_stride),
        out_stride_(to.out_stride),
        residual_(to.residual + pixel * to.residual_stride),
        residual_stride_(to.residual_stride) {
    if (HWY_LIKELY(!to.addend)) return;
    for (int i = 0; i < 4; ++i) addends_[i] = to.AddendOf(pixel + HWY_MIN(i, count - 1));
  }

  template <class Access>
  HWY_INLINE void Write(Quad sums, int channel, Access access) const {
    if (addends_[0]) {
      LY_UNROLL for (int i = 0; i < 4; ++i) {
        sums[i] = hn::Add(sums[i], access.Load(addends_[i] + channel));
      }
    }
    Activate(response_.activation, sums);
    if (affine_) {
      LY_UNROLL for (Vector& sum : sums) sum =
          hn::MulAdd(sum, Splat(response_.scale), Splat(response_.shift));
    }
    LY_UNROLL for (int i = 0; i < 4; ++i) {
      if (HWY_UNLIKELY(i > 0 && i >= count_)) break;
      if (residual_) {
        sums[i] = hn::Add(sums[i], access.Load(residual_ + i * residual_stride_ + channel));
      }
      access.Store(sums[i], out_ + i * out_stride_ + channel);
    }
  }

 private:
  int count_;
  Response response_;
  bool affine_ = response_.scale != 1 || response_.shift != 0;
  float* out_;
  int64_t out_stride_;
  const float* residual_;
  int64_t residual_stride_;
  const float* addends_[4] = {};
};

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
