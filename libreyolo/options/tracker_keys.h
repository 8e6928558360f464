// The fields of TrackerOptions by name. The library checks ranges from this table, and the command,
// the C API and the Python package take their keys from it.
#ifndef LIBREYOLO_OPTIONS_TRACKER_KEYS_H_
#define LIBREYOLO_OPTIONS_TRACKER_KEYS_H_

#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "absl/status/status.h"
#include "libreyolo/tracker.h"

namespace libreyolo {

struct TrackerKey {
  std::string_view name;
  std::variant<bool TrackerOptions::*, int TrackerOptions::*, double TrackerOptions::*,
               std::string TrackerOptions::*>
      member;
  std::string_view help;
  double min = 0, max = std::numeric_limits<int>::max();  // For a number, both inclusive.
};

std::span<const TrackerKey> TrackerKeys();

// Fails with InvalidArgument if an option is out of range.
absl::Status CheckTrackerOptions(const TrackerOptions& options);

}  // namespace libreyolo

#endif  // LIBREYOLO_OPTIONS_TRACKER_KEYS_H_
