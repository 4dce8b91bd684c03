#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "fanout/web/internal/template/builtins/digests.h"
#include "fanout/web/internal/template/program.h"

namespace fanout::web::internal::templates {

// The most values that one render waits for at a time.
inline constexpr std::size_t kMaxWaits = 256;

// Works out the values of terms without ever waiting. A term that needs a pending proxy has no
// value yet; the evaluator notes that proxy, and goes on with the other operands so that their
// calls start too. The caller then waits, and evaluates the same statement again. Calls are
// remembered until the statement is done, so each is made once.
class Evaluator {
 public:
  using Result = std::optional<Value>;  // Nothing while it is blocked.

  Evaluator(std::size_t slots, Digests& digests) : slots_(slots, Value()), digests_(digests) {}

  // The first gives no proxy, and the second may. Both throw the failure of one that they need.
  Result value(const Term& term);
  Result value_or_proxy(const Term& term);

  Result& slot(std::size_t index) { return slots_[index]; }

  [[nodiscard]] std::size_t blockers() const { return statement_.blockers.size(); }

  // Suspends until evaluating `node` again can get further.
  void wait(const ProgramNode& node);

  // Forgets the calls of the statement that has just been evaluated. It has blockers too if one
  // operand failed while another was pending.
  void end_statement() {
    if (statement_.has_memory || blockers() > 0) statement_ = {};
  }

  // An evaluator with the same variables, which takes over the blocked statement if there is one.
  Evaluator split();

  // How far a loop that is part of a blocked statement has come.
  struct Progress {
    Result list;
    std::size_t done = 0;  // The first rounds, which wait for nothing more.
  };
  [[nodiscard]] Progress progress_of(const ProgramNode& loop) const;
  void note_progress(const ProgramNode& loop, Progress progress);

  // Tells apart the calls of each round of a loop that is part of one statement.
  class Round {
   public:
    Round(Evaluator& evaluator, const void* loop, std::size_t index) : path_(evaluator.path_) {
      path_.emplace_back(loop, index);
    }
    Round(const Round&) = delete;
    Round& operator=(const Round&) = delete;
    ~Round() { path_.pop_back(); }

   private:
    std::vector<std::pair<const void*, std::size_t>>& path_;
  };

 private:
  using Path = std::vector<std::pair<const void*, std::size_t>>;

  // What a call gave, or how far a kEach has come.
  struct Memo {
    Result result;
    Result list;  // Kept, since to work it out again after each reply would take quadratic time.
    std::vector<Value> elements;
    std::size_t done = 0;
  };

  // What lasts from one evaluation of a statement to the next.
  struct StatementState {
    std::vector<Value> blockers;
    std::map<Path, Memo> memos;
    std::map<Path, Progress> loops;
    absl::Status gave_up;  // Why waiting longer is of no use, such as the deadline.
    bool has_memory = false;
  };

  bool settle(Value& value, const Term& term);
  const Value* settled_slot(const Term& term);
  Result field(const Term& term);
  Result look_up(const Term& term);
  Result apply(const Term& term);
  Result choose(const Term& term);
  Result has_failed(const Term& term);
  Result let(const Term& term);
  Result settled(const Term& term);
  Result each(const Term& term, Result known = {});
  Path path_to(const Term& term, std::size_t index = SIZE_MAX) const;

  std::vector<Result> slots_;
  Digests& digests_;
  Path path_;
  StatementState statement_;
};

}  // namespace fanout::web::internal::templates
