// The last step of every convolution: addend, activation, residual, store.
#if defined(KERNELS_CONV_CPU_EPILOGUE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNELS_CONV_CPU_EPILOGUE_INL_H_
#undef KERNELS_CONV_CPU_EPILOGUE_INL_H_
#else
#define KERNELS_CONV_CPU_EPILOGUE_INL_H_
#endif

#include "kernels/common/storage-inl.h"
#include "kernels/common/work.h"
#include "kernels/conv/conv.h"

HWY_BEFORE_NAMESPACE();
namespace libreyolo::kernels::HWY_NAMESPACE {

// An Activation, as it is computed.
enum class Curve { kNone, kRelu, kSigmoid, kSilu, kGelu, kHardSwish, kRoughSilu, kRoughGelu, kAny };
static_assert(static_cast<int>(Curve::kHardSwish) == static_cast<int>(Activation::kHardSwish));

// The part of an epilogue that a layer fixes.
struct Finishing {
  Finishing() = default;
  explicit Finishing(const ConvLayer& layer)
      : curve(static_cast<Curve>(layer.response.activation)),
        scale(layer.response.scale),
        shift(layer.response.shift),
        affine(scale != 1 || shift != 0) {
    if (!kHasRoughActivations || !layer.rough_activation) return;
    if (curve == Curve::kSilu) curve = Curve::kRoughSilu;
    if (curve == Curve::kGelu) curve = Curve::kRoughGelu;
  }

  Curve curve = Curve::kNone;
  float scale = 1, shift = 0;
  bool affine = false;
};

// The pixels of one image in a map, or nothing.
struct Plane {
  Plane() = default;
  Plane(const FeatureMap& map, int image)
      : data(map.Bytes(image, 0)), stride(map.pixel_bytes()), storage(map.storage) {}

  std::byte* At(int64_t pixel) const { return data + pixel * stride; }

  std::byte* data = nullptr;
  int64_t stride = 0;  // In bytes.
  Storage storage = Storage::kFloat;
};

// Where a convolution's sums for one image go.
struct Destination : Finishing {
  Destination(const ConvArgs& args, int image, Finishing finishing)
      : Finishing(finishing),
        out(args.output, image),
        addend(args.addend, image),
        residual(args.residual, image),
        coding(args.output.coding),
        width(args.output.width),
        addend_repeats(addend.data ? width / args.addend.width : 1) {}

  // Rows of scratch memory, of which the first stands for pixel `first`.
  Destination(const FeatureMap& rows, int first, Finishing finishing)
      : Finishing(finishing), out(rows, 0), coding(rows.coding), first_pixel(first) {}

  const std::byte* AddendOf(int pixel) const {
    if (addend_repeats > 1) {
      const int y = pixel / width / addend_repeats, x = pixel % width / addend_repeats;
      pixel = y * (width / addend_repeats) + x;
    }
    return addend.At(pixel);
  }

  Plane out, addend, residual;
  ByteCoding coding;
  int first_pixel = 0;
  int width = 0, addend_repeats = 1;
};

// What makes real numbers of sums of levels: sum * pixel's scale * channel's scale + bias.
struct Rescaling {
  bool integers = false;                           // Whether the sums are int32, or floats.
  const float *scales = nullptr, *bias = nullptr;  // For all of the layer's channels.
  const float* pixel_scales = nullptr;  // Optional, and laid out as the rows of the sums.
};

// `sums` has rows up to the next multiple of four. Without scales, they are real numbers already.
void FinishRows(const float* sums, int64_t stride, Range pixels, Range channels,
                const Destination& to, const Rescaling& rescaling = {});

// Finishes four consecutive pixels at a time. In thin layers this is most of the work, so a caller
// may fix the curve and the storage, and the pixels' addresses are found by sums alone.
//
// Unless kWhole, it finishes only the first `count` pixels, and the addend's pixels may repeat.
template <bool kWhole, Curve kCurve = Curve::kAny, Storage... kOut>
class QuadWriter {
 public:
  HWY_INLINE QuadWriter(const Destination& to, int pixel, int count = 4)
      : to_(to),
        count_(count),
        out_(to.out.At(pixel - to.first_pixel)),
        addend_(to.addend.At(pixel)),
        residual_(to.residual.At(pixel)) {
    if (kWhole || HWY_LIKELY(!to.addend.data)) return;
    for (int i = 0; i < 4; ++i) addends_[i] = to.AddendOf(pixel + HWY_MIN(i, count - 1));
  }

  // Moves on to the next four pixels.
  HWY_INLINE void Advance() {
    static_assert(kWhole);
    out_ += 4 * to_.out.stride;
    addend_ += 4 * to_.addend.stride;
    residual_ += 4 * to_.residual.stride;
  }

  template <class Access>
  HWY_INLINE void Write(Quad sums, int channel, Access access) const {
    if (to_.addend.data) {
      const auto pixel = [&](int i) LY_INLINE_LAMBDA {
        return kWhole ? addend_ + i * to_.addend.stride : addends_[i];
      };
      AddTo(sums, to_.addend.storage, pixel, channel, access);
    }
    Bend(sums);
    if (to_.affine) {
      LY_UNROLL for (Vector& sum : sums) sum = hn::MulAdd(sum, Splat(to_.scale), Splat(to_.shift));
    }
    if (to_.residual.data) {
      const auto pixel = [&](int i) LY_INLINE_LAMBDA {
        return residual_ + (Has(i) ? i : 0) * to_.residual.stride;
      };
      AddTo(sums, to_.residual.storage, pixel, channel, access);
    }
    const Storage storage = std::array{kOut..., to_.out.storage}[0];
    const int64_t stride = to_.out.stride;
    if (storage == Storage::kFloat) {
      LY_UNROLL for (int i = 0; i < 4; ++i) {
        if (Has(i)) StoreLanes(sums[i], out_ + i * stride, channel, access);
      }
    } else if (storage == Storage::kBf16) {
      LY_UNROLL for (int i = 0; i < 4; ++i) {
        if (Has(i)) StoreBf16(sums[i], out_ + i * stride, channel, access);
      }
    } else {
      StoreBytes(sums, Coder(to_.coding, channel, access), out_ + channel, stride,
                 kWhole ? 4 : count_, access);
    }
  }

 private:
  HWY_INLINE bool Has(int i) const { return kWhole || i == 0 || i < count_; }

  HWY_INLINE void Bend(Quad& sums) const {
    const Curve curve = kCurve == Curve::kAny ? to_.curve : kCurve;
    if (curve == Curve::kNone) return;
    if (kHasRoughActivations && curve == Curve::kRoughSilu) {
      LY_UNROLL for (Vector& x : sums) x = RoughSilu(x);
    } else if (kHasRoughActivations && curve == Curve::kRoughGelu) {
      LY_UNROLL for (Vector& x : sums) x = RoughGelu(x);
    } else {
      Activate(static_cast<Activation>(curve), sums);
    }
  }

  template <class Pixel, class Access>
  static HWY_INLINE void AddTo(Quad& sums, Storage storage, Pixel pixel, int channel,
                               Access access) {
    if (storage == Storage::kBf16) {
      LY_UNROLL for (int i = 0; i < 4; ++i) sums[i] =
          hn::Add(sums[i], LoadValues<Storage::kBf16>(pixel(i), channel, access));
    } else {
      LY_UNROLL for (int i = 0; i < 4; ++i) sums[i] =
          hn::Add(sums[i], LoadValues<Storage::kFloat>(pixel(i), channel, access));
    }
  }

  const Destination& to_;
  int count_;
  std::byte* out_;
  const std::byte *addend_, *residual_;
  const std::byte* addends_[kWhole ? 1 : 4] = {};
};

}  // namespace libreyolo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
