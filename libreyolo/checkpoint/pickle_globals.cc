#include "libreyolo/checkpoint/pickle_globals.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/text.h"
#include "libreyolo/checkpoint/limits.h"
#include "libreyolo/checkpoint/torch_types.h"

namespace libreyolo {
namespace {

using Kind = PickleNode::Kind;

enum class Action {
  kTensor,
  kTensorWithDType,
  kParameter,
  kTensorWithState,
  kTensorClass,
  kDict,
  kSet,
  kBytes,
  kKeep
};

constexpr std::pair<std::string_view, Action> kCallables[] = {
    {"torch._utils._rebuild_tensor_v2", Action::kTensor},
    {"collections.OrderedDict", Action::kDict},
    {"torch._utils._rebuild_tensor", Action::kTensor},
    {"torch._utils._rebuild_tensor_v3", Action::kTensorWithDType},
    {"torch._utils._rebuild_parameter", Action::kParameter},
    {"torch._utils._rebuild_parameter_with_state", Action::kParameter},
    {"torch._tensor._rebuild_from_type_v2", Action::kTensorWithState},
    {"torch.Tensor", Action::kTensorClass},
    {"torch.nn.parameter.Parameter", Action::kTensorClass},
    {"collections.Counter", Action::kDict},
    {"builtins.set", Action::kSet},
    {"_codecs.encode", Action::kBytes},
    {"torch.Size", Action::kKeep},
    {"torch.device", Action::kKeep},
    {"builtins.bytearray", Action::kKeep},
    {"builtins.complex", Action::kKeep},
};

// These get no stand-in: a checkpoint has no honest reason to name them.
constexpr std::string_view kRefusedModules[] = {"builtins", "linecache",  "nt",  "os",
                                                "posix",    "subprocess", "sys", "traceback"};

constexpr std::string_view kNamespaceClass = "argparse.Namespace";
constexpr size_t kMaxNameBytes = 1024;

std::optional<Action> ActionOf(std::string_view name) {
  for (const auto& [known, action] : kCallables) {
    if (known == name) return action;
  }
  return std::nullopt;
}

template <class T>
const T* Leaf(const PickleNode* node) {
  return node->kind == Kind::kLeaf ? node->value.As<T>() : nullptr;
}

std::string_view GlobalName(const PickleNode* node) {
  return node->kind == Kind::kGlobal ? *node->value.As<std::string>() : std::string_view();
}

bool IsSequence(const PickleNode* node) {
  return node->kind == Kind::kTuple || node->kind == Kind::kList;
}

absl::StatusOr<Shape> ToShape(const PickleNode* node) {
  if (node->kind == Kind::kCall && node->items.size() == 1) {
    node = node->items[0];  // Old files give a torch.Size.
  }
  if (!IsSequence(node)) return Malformed("a tensor's shape is not a tuple");
  if (node->items.size() > kMaxRank) return OverLimit("dimensions in a tensor", kMaxRank);
  Shape shape;
  for (const PickleNode* item : node->items) {
    const auto* side = Leaf<int64_t>(item);
    if (side == nullptr) return Malformed("a tensor's shape is not made of integers");
    shape.push_back(*side);
  }
  return shape;
}

// Protocol 2 writes bytes as the text whose code points they are.
PyBytes EncodeLatin1(std::string_view utf8) {
  PyBytes result;
  for (size_t i = 0; i < utf8.size(); ++i) {
    const auto lead = static_cast<uint8_t>(utf8[i]);
    const bool is_pair = lead >= 0x80 && i + 1 < utf8.size();
    result.bytes += static_cast<char>(is_pair ? lead << 6 | (utf8[++i] & 0x3F) : lead);
  }
  return result;
}

}  // namespace

absl::Status ForeignNameError(std::string_view name) {
  return absl::InvalidArgumentError(absl::StrCat(
      "it names the Python class or function ", Printable(name),
      ", so it holds a whole module or a trainer's objects and not only plain data. Nothing was "
      "run. Try `libreyolo convert`, which skips such objects, or save model.state_dict() alone."));
}

absl::StatusOr<PickleNode*> PickleGlobals::Find(std::string_view module, std::string_view name) {
  if (module.size() + name.size() > kMaxNameBytes) {
    return OverLimit("bytes in the name of a class", kMaxNameBytes);
  }
  if (module == "__builtin__") module = "builtins";  // Protocol 2 uses Python 2's name.
  if (module == "torch.cuda" && name.ends_with("Storage")) module = "torch";
  std::string dotted = absl::StrCat(module, ".", name);
  if (ActionOf(dotted) || DTypeOfStorageClass(dotted) || DTypeOfConstant(dotted)) {
    return heap_.Add(Kind::kGlobal, std::move(dotted));
  }
  return StandIn(module, dotted);
}

absl::StatusOr<PickleNode*> PickleGlobals::StandIn(std::string_view module,
                                                   const std::string& name) {
  const std::string_view package = module.substr(0, module.find('.'));
  if (absl::c_linear_search(kRefusedModules, package)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "it names ", Printable(name), ", which could run code, so it is refused. Nothing was run. ",
        "If you trust the file, save its state dict alone."));
  }
  if (package == "ultralytics" || module == "models.yolo" || module == "models.common") {
    return absl::InvalidArgumentError(absl::StrCat(
        "this is an Ultralytics or YOLOv5-style checkpoint, which pickles a whole module (",
        Printable(name), "). Its networks are not LibreYOLO's; `libreyolo models` lists ours."));
  }
  if (absl::StartsWith(name, "torch._utils._rebuild_") && !allow_stand_ins_) {
    return absl::UnimplementedError(
        absl::StrCat("it holds a sparse, quantized or other special tensor (", Printable(name),
                     "). Save it again with ordinary dense tensors."));
  }
  if (!allow_stand_ins_) return ForeignNameError(name);
  if (!absl::c_linear_search(foreign_names_, name)) foreign_names_.push_back(name);
  if (name == kNamespaceClass) return heap_.Add(Kind::kGlobal, name);
  if (std::ssize(foreign_names_) - absl::c_count(foreign_names_, kNamespaceClass) > kMaxStandIns) {
    return OverLimit("foreign classes", kMaxStandIns);
  }
  return heap_.Add(Kind::kStandIn, name);
}

absl::StatusOr<PickleNode*> PickleGlobals::Call(PickleNode& callee, const PickleNode& arguments) {
  if (arguments.kind != Kind::kTuple) return Malformed("the arguments of a call are not a tuple");
  if (callee.kind == Kind::kStandIn) return &callee;
  const std::string_view name = GlobalName(&callee);
  if (name == kNamespaceClass) return heap_.Add(Kind::kNamespace);
  const std::optional<Action> action = ActionOf(name);
  if (!action) return Malformed("it calls something that cannot be called");

  const Arguments items = arguments.items;
  switch (*action) {
    case Action::kTensor:
    case Action::kTensorWithDType:
      return RebuildTensor(items, *action == Action::kTensorWithDType);
    case Action::kParameter:
      if (items.empty() || !(Leaf<Tensor>(items[0]) || items[0]->kind == Kind::kStandIn)) break;
      return items[0];
    case Action::kTensorWithState: {
      // A function, a class, the function's arguments, and attributes that are of no use to us.
      if (items.size() != 4 || ActionOf(GlobalName(items[0])) == Action::kTensorWithState) break;
      return Call(*items[0], *items[2]);
    }
    case Action::kTensorClass:
      return ForeignNameError(name);
    case Action::kDict:
      return MakeDict(items);
    case Action::kSet:
      if (items.empty()) return heap_.Add(Kind::kSet);
      if (!IsSequence(items[0])) break;
      LY_RETURN_IF_ERROR(ChargeForCopy(std::ssize(items[0]->items) * sizeof(void*)));
      return heap_.Add(Kind::kSet, {}, items[0]->items);
    case Action::kBytes: {
      const auto* text = items.size() == 2 ? Leaf<std::string>(items[0]) : nullptr;
      const auto* encoding = text ? Leaf<std::string>(items[1]) : nullptr;
      if (encoding == nullptr || *encoding != "latin1") break;
      LY_RETURN_IF_ERROR(ChargeForCopy(std::ssize(*text)));
      return heap_.AddLeaf(EncodeLatin1(*text));
    }
    case Action::kKeep:
      if (items.size() > 2) break;
      return heap_.Add(Kind::kCall, name, arguments.items);
  }
  return Malformed(absl::StrCat(name, " has the wrong arguments"));
}

absl::StatusOr<PickleNode*> PickleGlobals::MakeDict(Arguments arguments) {
  PickleNode* dictionary = heap_.Add(Kind::kDict);
  if (arguments.empty()) return dictionary;
  const PickleNode* content = arguments[0];
  LY_RETURN_IF_ERROR(ChargeForCopy(std::ssize(content->items) * 2 * sizeof(void*)));
  if (content->kind == Kind::kDict) {
    dictionary->items = content->items;
    return dictionary;
  }
  // Python 2 gives an OrderedDict its entries as a list of pairs.
  const auto is_pair = [](const PickleNode* n) { return IsSequence(n) && n->items.size() == 2; };
  if (!IsSequence(content) || !std::ranges::all_of(content->items, is_pair)) {
    return Malformed("a dictionary is not made of pairs");
  }
  for (const PickleNode* pair : content->items) {
    dictionary->items.insert(dictionary->items.end(), pair->items.begin(), pair->items.end());
  }
  return dictionary;
}

// The arguments: storage, offset, shape, strides[, requires_grad, hooks[, dtype][, flags]].
absl::StatusOr<PickleNode*> PickleGlobals::RebuildTensor(Arguments arguments, bool names_dtype) {
  if (arguments.size() < (names_dtype ? 7 : 4)) return Malformed("a tensor lacks arguments");
  // A type that we do not know is a stand-in, and so is then its tensor.
  if (arguments[0]->kind == Kind::kStandIn) return arguments[0];
  if (names_dtype && arguments[6]->kind == Kind::kStandIn) return arguments[6];
  const auto* offset = Leaf<int64_t>(arguments[1]);
  if (arguments[0]->kind != Kind::kStorage || offset == nullptr) {
    return Malformed("a tensor has no storage or no offset");
  }
  Storage& storage = storages_[*arguments[0]->value.As<int64_t>()];
  const std::optional<DType> dtype =
      names_dtype ? DTypeOfConstant(GlobalName(arguments[6])) : storage.dtype;
  if (!dtype) return Malformed("a tensor has no element type");
  if (const size_t flags = names_dtype ? 7 : 6;
      arguments.size() > flags && !arguments[flags]->items.empty()) {
    return absl::UnimplementedError(
        "it holds a lazily conjugated or negated tensor. Clone that tensor before saving it.");
  }
  LY_ASSIGN_OR_RETURN(Shape shape, ToShape(arguments[2]));
  LY_ASSIGN_OR_RETURN(Shape strides, ToShape(arguments[3]));
  LY_RETURN_IF_ERROR(ChargeForCopy(sizeof(Tensor) + 2 * sizeof(int64_t) * shape.size()));
  LY_ASSIGN_OR_RETURN(PyValue tensor,
                      AddView(storage, *dtype, *offset, std::move(shape), std::move(strides)));
  return heap_.AddLeaf(std::move(tensor));
}

// The id: "storage", class, key, device, element count[, part of another storage].
absl::StatusOr<PickleNode*> PickleGlobals::LoadPersistent(const PickleNode& id) {
  const Arguments items = id.items;
  const auto* what = IsSequence(&id) && items.size() >= 2 ? Leaf<std::string>(items[0]) : nullptr;
  if (what != nullptr && items[1]->kind == Kind::kStandIn) return items[1];
  if (what == nullptr || *what != "storage" || items.size() < 5) {
    return Malformed("a persistent id is not a storage");
  }
  const std::optional<DType> dtype = DTypeOfStorageClass(GlobalName(items[1]));
  const auto* key = Leaf<std::string>(items[2]);
  const auto* count = Leaf<int64_t>(items[4]);
  if (!dtype || !key || key->size() > kMaxNameBytes || !count) {
    return Malformed("a storage lacks its type, key or size");
  }
  if (items.size() > 5 && !items[5]->items.empty()) {
    return absl::UnimplementedError(
        "it holds a storage view, as PyTorch wrote before 0.4. Load and save it with PyTorch.");
  }
  LY_ASSIGN_OR_RETURN(const int64_t bytes, CheckedByteCount(*dtype, {*count}));
  const auto [place, added] = storage_by_key_.emplace(*key, storages_.size());
  if (added) storages_.push_back({*key, *dtype, bytes});
  if (const Storage& known = storages_[place->second];
      known.bytes != bytes || known.dtype != *dtype) {
    return Malformed(absl::StrCat("storage ", Printable(*key), " has two sizes or types"));
  }
  return heap_.Add(Kind::kStorage, place->second);
}

absl::Status PickleGlobals::ChargeForCopy(int64_t bytes) {
  copied_bytes_ += bytes;
  if (copied_bytes_ <= kMaxPlainDataBytes) return absl::OkStatus();
  return OverLimit("bytes of plain data", kMaxPlainDataBytes);
}

}  // namespace libreyolo
