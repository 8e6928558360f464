#include "libreyolo/runtime/session_cache.h"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "kernels/registry.h"
#include "libreyolo/base/cpu.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"

namespace libreyolo {
namespace {

// A thread that holds a session never waits for another, so no two can wait for each other.
thread_local int sessions_held = 0;

int64_t DefaultBudget() {
  if (const char* text = std::getenv("LIBREYOLO_PLAN_MEMORY_MB"); text && *text) {
    uint32_t megabytes = 0;
    if (absl::SimpleAtoi(text, &megabytes)) return int64_t{megabytes} << 20;
    Warn("Ignoring LIBREYOLO_PLAN_MEMORY_MB, which must be a whole number of megabytes.");
  }
  return MemoryLimit() / 4;
}

}  // namespace

// The sessions of one input shape.
struct SessionCache::Entry {
  std::vector<Shape> shapes;
  std::vector<std::unique_ptr<Session>> idle;
  int lent = 0;                // Also counts those that are being made.
  int waiting = 0;             // Callers, who need the entry to stay.
  int64_t session_bytes = -1;  // Unknown until the first is made.
  uint64_t generation = 0;     // The kernel registry's, when the idle ones were made.
  uint64_t last_use = 0;
};

// One lock guards every cache. It is never held while a session is made or runs.
struct SessionCache::Process {
  static Process& Get() {
    static auto* const process = new Process;
    return *process;
  }

  Process() {
    pthread_atfork([] { Get().mutex.lock(); }, [] { Get().mutex.unlock(); },
                   [] { Get().ForgetParentsThreads(); });
  }

  void FreeIdle(Entry& entry, size_t keep = 0) {
    for (; entry.idle.size() > keep; entry.idle.pop_back()) bytes -= entry.idle.back()->bytes();
  }

  // Frees idle sessions until `more` bytes fit in the budget, and says whether they do.
  bool MakeRoom(int64_t more) {
    while (bytes + more > budget) {
      Entry* oldest = nullptr;
      for (SessionCache* cache : caches) {
        for (Entry& entry : cache->entries_) {
          const size_t kept = &entry == &cache->entries_.front() && entry.lent == 0 ? 1 : 0;
          if (entry.idle.size() > kept && entry.waiting == 0 &&
              (!oldest || entry.last_use < oldest->last_use))
            oldest = &entry;
        }
      }
      if (!oldest) return false;
      FreeIdle(*oldest, oldest->idle.size() - 1);
    }
    return true;
  }

  // The sessions that the parent's other threads were using never come back.
  void ForgetParentsThreads() {
    for (SessionCache* cache : caches) {
      for (Entry& entry : cache->entries_) {
        entry.lent = 0;
        entry.waiting = 0;
      }
    }
    new (&returned) std::condition_variable;
    mutex.unlock();
  }

  std::mutex mutex;
  std::condition_variable returned;
  std::vector<SessionCache*> caches;
  int64_t budget = DefaultBudget();
  int64_t bytes = 0;
  uint64_t uses = 0;
};

// The right to use one session of an entry. It starts without a session if a new one is to be made.
class SessionCache::Lease {
 public:
  Lease(SessionCache& cache, InputShapes inputs) {
    std::unique_lock lock(process_.mutex);
    entry_ = &*cache.EntryFor(inputs);
    const auto may_go_on = [&] {
      if (entry_->generation != kernels::RegistryGeneration()) process_.FreeIdle(*entry_);
      if (!entry_->idle.empty()) return true;
      const bool fits = entry_->session_bytes >= 0 && process_.MakeRoom(entry_->session_bytes);
      return fits || entry_->lent == 0 || sessions_held > 0;
    };
    ++entry_->waiting;
    process_.returned.wait(lock, may_go_on);
    --entry_->waiting;
    // Giving a session back happens in a destructor, which must not allocate.
    if (entry_->idle.empty()) entry_->idle.reserve(entry_->lent + 1);
    ++entry_->lent;
    ++sessions_held;
    if (entry_->idle.empty()) {
      counted_bytes_ = std::max<int64_t>(entry_->session_bytes, 0);
      process_.bytes += counted_bytes_;
      return;
    }
    session_ = std::move(entry_->idle.back());
    entry_->idle.pop_back();
    counted_bytes_ = session_->bytes();
    generation_ = entry_->generation;
  }

  ~Lease() {
    const std::lock_guard lock(process_.mutex);
    --sessions_held;
    --entry_->lent;
    entry_->last_use = ++process_.uses;
    if (reusable_ && generation_ == entry_->generation) {
      entry_->idle.push_back(std::move(session_));
    } else {
      process_.bytes -= counted_bytes_;
    }
    process_.MakeRoom(0);
    process_.returned.notify_all();
  }

  Session* session() const { return session_.get(); }
  void set_reusable(bool reusable) { reusable_ = reusable; }

  void Adopt(std::unique_ptr<Session> session) {
    const std::lock_guard lock(process_.mutex);
    session_ = std::move(session);
    process_.bytes += session_->bytes() - counted_bytes_;
    counted_bytes_ = session_->bytes();
    entry_->session_bytes = counted_bytes_;
    // Only now, since making the first session registers the kernels.
    generation_ = kernels::RegistryGeneration();
    if (std::exchange(entry_->generation, generation_) != generation_) process_.FreeIdle(*entry_);
    process_.returned.notify_all();
  }

 private:
  Process& process_ = Process::Get();
  Entry* entry_;
  std::unique_ptr<Session> session_;
  int64_t counted_bytes_ = 0;
  uint64_t generation_ = 0;
  bool reusable_ = false;
};

SessionCache::SessionCache(std::unique_ptr<Executable> executable)
    : executable_(std::move(executable)) {
  const std::lock_guard lock(Process::Get().mutex);
  Process::Get().caches.push_back(this);
}

SessionCache::~SessionCache() {
  Process& process = Process::Get();
  const std::lock_guard lock(process.mutex);
  for (Entry& entry : entries_) process.FreeIdle(entry);
  std::erase(process.caches, this);
}

std::list<SessionCache::Entry>::iterator SessionCache::EntryFor(InputShapes inputs) {
  auto entry = std::ranges::find_if(entries_, [&](const Entry& one) {
    return std::ranges::equal(one.shapes, inputs, std::ranges::equal);
  });
  if (entry == entries_.end()) {
    Entry fresh;
    for (const std::span<const int64_t> shape : inputs)
      fresh.shapes.emplace_back(shape.begin(), shape.end());
    size_t rank = 1;
    for (auto other = entries_.begin(); other != entries_.end(); ++rank) {
      const bool gives_way = rank >= kShapes || other->session_bytes > kLargeSessionBytes;
      if (gives_way) Process::Get().FreeIdle(*other);
      other =
          gives_way && other->lent + other->waiting == 0 ? entries_.erase(other) : std::next(other);
    }
    entry = entries_.insert(entries_.begin(), std::move(fresh));
  }
  entries_.splice(entries_.begin(), entries_, entry);
  return entry;
}

absl::Status SessionCache::Use(InputShapes inputs, ThreadPool& pool, User use) {
  Lease lease(*this, inputs);
  if (!lease.session()) {
    LY_ASSIGN_OR_RETURN(std::unique_ptr<Session> session, executable_->NewSession(inputs, pool));
    lease.Adopt(std::move(session));
  }
  const absl::Status status = use(*lease.session());
  lease.set_reusable(!absl::IsInternal(status) && !absl::IsResourceExhausted(status));
  return status;
}

void SessionCache::SetBudget(int64_t bytes) {
  Process& process = Process::Get();
  const std::lock_guard lock(process.mutex);
  process.budget = bytes;
  process.MakeRoom(0);
}

int64_t SessionCache::TotalBytes() {
  const std::lock_guard lock(Process::Get().mutex);
  return Process::Get().bytes;
}

}  // namespace libreyolo
