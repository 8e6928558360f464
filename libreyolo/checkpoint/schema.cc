#include "libreyolo/checkpoint/schema.h"

#include <cmath>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/checkpoint/limits.h"
#include "libreyolo/checkpoint/task_names.h"

namespace libreyolo {
namespace {

using NamesByIndex = std::map<int64_t, const PyValue*>;

std::optional<int64_t> ClassIndex(const PyValue& key) {
  if (const auto* index = key.As<int64_t>()) return *index;
  if (const auto* real = key.As<double>(); real && std::abs(*real) < 1e15) {
    return *real == std::floor(*real) ? std::optional(static_cast<int64_t>(*real)) : std::nullopt;
  }
  int64_t index;
  if (const auto* text = key.As<std::string>(); text && absl::SimpleAtoi(*text, &index)) {
    return index;
  }
  return std::nullopt;
}

absl::StatusOr<NamesByIndex> IndexNames(const PyValue& names, int64_t count) {
  NamesByIndex by_index;
  if (const auto* list = names.As<PySequence>(); list && list->kind != PySequence::Kind::kSet) {
    for (const PyValue& name : list->items) by_index.emplace(by_index.size(), &name);
  } else if (const auto* dictionary = names.As<PyDict>()) {
    for (const auto& [key, name] : *dictionary) {
      const std::optional<int64_t> index = ClassIndex(key);
      if (!index) {
        return absl::InvalidArgumentError(
            absl::StrCat("names has the key ", key.Repr(), ", which is not an integer."));
      }
      by_index[*index] = &name;
    }
  } else {
    return absl::InvalidArgumentError("names must be a dict[int, str] or list[str].");
  }
  for (const auto& [index, name] : by_index) {
    if (index >= 0 && index < count) continue;
    return absl::InvalidArgumentError(absl::StrCat("names has key ", index,
                                                   ", which is out of range: nc=", count,
                                                   " allows only 0..", count - 1, "."));
  }
  return by_index;
}

void AddTaskError(const PyValue& task, std::vector<std::string>& errors) {
  if (task.is_none()) {
    errors.push_back("task is required.");
  } else if (FindTask(task.Str()) == nullptr) {
    const auto name = [](std::string* out, const TaskName& known) { *out += known.name; };
    errors.push_back(absl::StrCat("task must be one of ", absl::StrJoin(TaskNames(), ", ", name),
                                  ", got ", task.Repr(), "."));
  }
}

void AddFitnessErrors(const PyDict& keys, std::vector<std::string>& errors) {
  if (keys.Find("fitness_source") == nullptr) return;
  if (keys.GetString("fitness_source") != "callback") {
    errors.push_back("fitness_source must be 'callback' when present.");
  }
  if (keys.GetString("best_metric_key") != "fitness/custom") {
    errors.push_back("callback fitness requires best_metric_key='fitness/custom'.");
  }
}

}  // namespace

std::vector<std::string> SchemaErrors(const PyValue& checkpoint) {
  if (!checkpoint.As<PyDict>()) return {"checkpoint must be a dict."};
  const PyDict& keys = *checkpoint.As<PyDict>();
  std::vector<std::string> errors;
  for (const std::string_view key : kRequiredKeys) {
    if (!keys.Find(key)) errors.push_back(absl::StrCat("missing required key: ", key));
  }
  if (keys.Find("model") && !keys["model"].As<PyDict>()) {
    errors.push_back("model must be a state_dict dictionary.");
  }
  if (keys.GetString("schema_version") != kSchemaVersion) {
    errors.push_back(absl::StrCat("schema_version must be '", kSchemaVersion, "', got ",
                                  keys["schema_version"].Repr(), "."));
  }
  for (const std::string_view key : {"libreyolo_version", "model_family", "size"}) {
    if (keys.Find(key) && keys.GetString(key).empty()) {
      errors.push_back(absl::StrCat(key, " must be a non-empty string."));
    }
  }
  AddTaskError(keys["task"], errors);
  if (const std::optional<int64_t> count = PositiveInt(keys["nc"]); !count) {
    errors.push_back("nc must be a positive int.");
  } else if (keys.Find("names")) {
    const absl::Status names = IndexNames(keys["names"], *count).status();
    if (!names.ok()) errors.emplace_back(names.message());
  }
  if (!PositiveInt(keys["imgsz"])) errors.push_back("imgsz must be a positive int.");
  AddFitnessErrors(keys, errors);
  return errors;
}

absl::Status CheckSchema(const PyValue& checkpoint) {
  const std::vector<std::string> errors = SchemaErrors(checkpoint);
  if (errors.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrJoin(errors, "; "));
}

std::optional<int64_t> PositiveInt(const PyValue& value) {
  const auto* number = value.As<int64_t>();
  return number && *number > 0 ? std::optional(*number) : std::nullopt;
}

absl::StatusOr<std::vector<std::string>> ParseClassNames(const PyValue& names, int64_t count) {
  if (count > kMaxClasses) {
    return absl::ResourceExhaustedError(absl::StrCat("nc=", count, " is too large: the limit is ",
                                                     kMaxClasses, " classes. Correct nc."));
  }
  LY_ASSIGN_OR_RETURN(const NamesByIndex by_index, IndexNames(names, count));
  std::vector<std::string> result;
  for (int64_t index = 0; index < count; ++index) {
    const auto name = by_index.find(index);
    result.push_back(name == by_index.end() ? GenericClassName(index) : name->second->Str());
  }
  if (std::ssize(by_index) < count) {
    Warn(absl::StrCat("The checkpoint names only ", by_index.size(), " of its ", count,
                      " classes. The others are called class_<index>."));
  }
  return result;
}

}  // namespace libreyolo
