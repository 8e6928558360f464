#include "libreyolo/bindings/c/calls.h"

#include <string>

#include "libreyolo/base/invalid.h"
#include "libreyolo/image/yuv.h"

namespace libreyolo {
namespace {

thread_local std::string last_error;

ly_status CodeOf(const absl::Status& status) {
  using enum absl::StatusCode;
  switch (status.code()) {
    case kInvalidArgument:
    case kDataLoss:
      return LY_INVALID_ARGUMENT;
    case kNotFound:
      return LY_NOT_FOUND;
    case kUnimplemented:
      return LY_UNSUPPORTED;
    case kUnavailable:
    case kFailedPrecondition:
      return LY_UNAVAILABLE;
    case kResourceExhausted:
      return LY_OUT_OF_RESOURCES;
    case kCancelled:
      return LY_CANCELLED;
    default:
      return LY_FAILED;
  }
}

absl::StatusOr<Image> FromYuv(const ly_image& image) {
  const bool is_nv12 = image.format == LY_NV12;
  YuvView view = (is_nv12 ? YuvView::Nv12 : YuvView::I420)(image.data, image.width, image.height,
                                                           image.row_bytes);
  if (image.chroma[0] != nullptr) {
    view.u = image.chroma[0];
    view.v = is_nv12 ? image.chroma[0] + 1 : image.chroma[1];
    if (image.chroma_row_bytes != 0) view.uv_row_bytes = image.chroma_row_bytes;
  }
  return ToRgb(view);
}

}  // namespace

ly_status Attempt(bool given, absl::FunctionRef<absl::Status()> work) noexcept {
  try {
    const absl::Status status = given ? work() : Invalid("an argument is NULL.");
    if (status.ok()) return LY_OK;
    last_error = status.message();
    return CodeOf(status);
  } catch (const std::bad_alloc&) {
    last_error = "out of memory";  // Short enough to need none.
    return LY_OUT_OF_RESOURCES;
  } catch (const std::exception& error) {
    last_error = error.what();
    return LY_FAILED;
  }
}

absl::StatusOr<LoadOptions> LoadOptionsOf(const ly_load_options* given) {
  LY_ASSIGN_OR_RETURN(const ly_load_options read, Read(given, LY_LOAD_OPTIONS_INIT));
  const auto text = [](const char* value, const char* otherwise = "") {
    return value ? value : otherwise;
  };
  LoadOptions options = {
      .threads = read.threads,
      .backend = text(read.backend, "cpu"),
      .half = read.half != 0,
      .device = text(read.device, "auto"),
      .task = text(read.task),
      .foreign = {text(read.layout), text(read.fit), text(read.channels), text(read.normalize)}};
  for (size_t i = 0; i < read.class_count; ++i) {
    if (!read.class_names || !read.class_names[i]) return Invalid("class name ", i, " is NULL.");
    options.foreign.names.emplace_back(read.class_names[i]);
  }
  return options;
}

absl::StatusOr<ImageView> ViewOf(const ly_image& image, Image& storage) {
  static_assert(LY_BGRA == static_cast<int>(PixelFormat::kBgra));
  if (image.format == LY_FILE_BYTES) {
    if (image.data == nullptr || image.row_bytes < 0)
      return Invalid("the file's bytes are NULL, or their count is negative.");
    LY_ASSIGN_OR_RETURN(storage, DecodeImage({reinterpret_cast<const char*>(image.data),
                                              static_cast<size_t>(image.row_bytes)}));
  } else if (image.format == LY_NV12 || image.format == LY_I420) {
    LY_ASSIGN_OR_RETURN(storage, FromYuv(image));
  } else {
    const ImageView view = {image.data, image.width, image.height,
                            static_cast<PixelFormat>(image.format), image.row_bytes};
    LY_RETURN_IF_ERROR(ValidateImage(view));
    return view;
  }
  return ImageView(storage);
}

}  // namespace libreyolo

const char* ly_last_error() { return libreyolo::last_error.c_str(); }
