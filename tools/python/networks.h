// ONNX files with tensors in and out, in libreyolo_cpp._native.
#ifndef TOOLS_PYTHON_NETWORKS_H_
#define TOOLS_PYTHON_NETWORKS_H_

#include "nanobind/nanobind.h"

namespace libreyolo {

void BindNetworks(nanobind::module_& module);

}  // namespace libreyolo

#endif  // TOOLS_PYTHON_NETWORKS_H_
