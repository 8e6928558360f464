// The trackers and counters of libreyolo_cpp._native.
#ifndef TOOLS_PYTHON_TRACKING_H_
#define TOOLS_PYTHON_TRACKING_H_

#include "nanobind/nanobind.h"

namespace libreyolo {

void BindTracking(nanobind::module_& module);

}  // namespace libreyolo

#endif  // TOOLS_PYTHON_TRACKING_H_
