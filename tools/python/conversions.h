// Between the library's types and errors and Python's.
#ifndef TOOLS_PYTHON_CONVERSIONS_H_
#define TOOLS_PYTHON_CONVERSIONS_H_

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/base/results.h"
#include "libreyolo/image/image.h"
#include "nanobind/nanobind.h"
#include "nanobind/ndarray.h"
#include "nanobind/stl/array.h"
#include "nanobind/stl/filesystem.h"
#include "nanobind/stl/map.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"
#include "nanobind/stl/tuple.h"
#include "nanobind/stl/unique_ptr.h"
#include "nanobind/stl/vector.h"

namespace libreyolo {

namespace fs = std::filesystem;
namespace nb = nanobind;
template <class Sample>
using PixelsOf = nb::ndarray<const Sample, nb::ndim<3>, nb::c_contig, nb::device::cpu>;
using Pixels = PixelsOf<uint8_t>;
using Rows = nb::ndarray<const float, nb::shape<-1, 6>, nb::c_contig, nb::device::cpu>;
using Sides = std::array<int, 2>;

// Text that is not UTF-8 keeps its bytes, as Python's file names do.
inline nb::object Text(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

inline void Check(const absl::Status& status) {
  if (status.ok()) return;
  PyErr_SetObject(absl::IsNotFound(status) ? PyExc_FileNotFoundError
                  : absl::IsInvalidArgument(status) || absl::IsDataLoss(status) ? PyExc_ValueError
                  : absl::IsUnimplemented(status) ? PyExc_NotImplementedError
                  : absl::IsUnavailable(status)   ? PyExc_ConnectionError
                                                  : PyExc_RuntimeError,
                  Text(status.message()).ptr());
  throw nb::python_error();
}

// Does `work` without the lock, and raises its error.
template <class Work>
auto Unlocked(Work work) {
  auto outcome = [&] {
    const nb::gil_scoped_release unlocked;
    return work();
  }();
  if constexpr (std::is_same_v<decltype(outcome), absl::Status>) {
    Check(outcome);
  } else {
    Check(outcome.status());
    return *std::move(outcome);
  }
}

inline ImageView ViewOf(const Pixels& pixels, bool bgr) {
  using enum PixelFormat;
  if (pixels.shape(2) < 1 || pixels.shape(2) > 4 ||
      std::max(pixels.shape(0), pixels.shape(1)) > kMaxImageSide)
    throw nb::value_error(
        "an image is height by width by 1 to 4 channels, with sides of at most a million pixels");
  const ImageView view = {
      pixels.data(), static_cast<int>(pixels.shape(1)), static_cast<int>(pixels.shape(0)),
      std::array{kGrey, kGreyAlpha, bgr ? kBgr : kRgb, bgr ? kBgra : kRgba}[pixels.shape(2) - 1]};
  Check(ValidateImage(view));
  return view;
}

template <class Owner, class Element>
nb::object ArrayOf(std::unique_ptr<Owner> owner, Element* data,
                   std::initializer_list<size_t> shape) {
  const nb::capsule keeper(owner.release(),
                           [](void* kept) noexcept { delete static_cast<Owner*>(kept); });
  return nb::cast(nb::ndarray<nb::numpy, Element>(data, shape, keeper));
}

inline nb::object ArrayOf(Image image) {
  const size_t height = image.height(), width = image.width();
  uint8_t* data = image.row(0);
  return ArrayOf(std::make_unique<Image>(std::move(image)), data, {height, width, 3});
}

inline nb::object ArrayOf(const std::vector<Detection>& detections) {
  auto rows = std::make_unique<std::vector<float>>();
  rows->reserve(6 * detections.size() + 1);
  for (const auto& [box, confidence, id] : detections)
    rows->insert(rows->end(), {box.x1, box.y1, box.x2, box.y2, confidence, static_cast<float>(id)});
  float* data = rows->data();
  return ArrayOf(std::move(rows), data, {detections.size(), 6});
}

inline std::vector<Detection> DetectionsOf(const Rows& rows) {
  std::vector<Detection> detections;
  for (const float* row = rows.data(); detections.size() < rows.shape(0); row += 6)
    detections.push_back({{row[0], row[1], row[2], row[3]},
                          row[4],
                          row[5] >= 0 && row[5] < 1e9f ? static_cast<int>(row[5]) : 0});
  return detections;
}

}  // namespace libreyolo

#endif  // TOOLS_PYTHON_CONVERSIONS_H_
