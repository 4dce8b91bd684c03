#include "fanout/web/internal/template/run/evaluator.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <typeinfo>

#include "fanout/base/text.h"
#include "fanout/proxy/as_completed.h"
#include "fanout/web/internal/template/builtins/builtins.h"
#include "fanout/web/internal/template/builtins/list_view.h"
#include "fanout/web/internal/template/builtins/operations.h"
#include "fanout/web/internal/template/builtins/search.h"
#include "fanout/web/template_error.h"

namespace fanout::web::internal::templates {
namespace {

using Kind = Term::Kind;
using Result = Evaluator::Result;

// Runs `step`, and puts the template's file and line into the errors that can take them.
template <class Step>
auto at(const Position& position, Step step) {
  try {
    return step();
  } catch (const ValueError& error) {
    position.fail(error.what());
  } catch (const Error& error) {
    if (typeid(error) != typeid(Error)) throw;
    // what() is "where: cause [CODE]", and only the cause is in the status.
    std::string where = position.file_and_line();
    const std::string_view what = error.what();
    const std::size_t end =
        what.rfind(": " + fanout::internal::printable(std::string(error.status().message())));
    if (end != std::string_view::npos) where.append(": ").append(what.substr(0, end));
    throw Error(error.status(), where, error.maybe_executed());
  }
}

}  // namespace

// Replaces a proxy by its value, or notes that it is pending.
bool Evaluator::settle(Value& value, const Term& term) {
  while (value.kind() == Value::Kind::kProxy) {
    if (!value.handle()->ready()) {
      if (!statement_.gave_up.ok()) throw Error(statement_.gave_up, term.position.file_and_line());
      std::vector<Value>& blockers = statement_.blockers;
      if (blockers.empty() || &*blockers.back().handle() != &*value.handle())
        blockers.push_back(value);
      return false;
    }
    const bool is_unchecked = is_dynamic(*value.shape());
    value = at(term.position, [&] { return value.wait(); });
    if (!is_unchecked) continue;
    if (const auto mismatch = find_mismatch(value, term.type))
      term.position.fail("this value" + *mismatch);
  }
  return true;
}

const Value* Evaluator::settled_slot(const Term& term) {
  Result& slot = slots_[term.index];
  return slot && (slot->kind() != Value::Kind::kProxy || settle(*slot, term)) ? &*slot : nullptr;
}

Result Evaluator::value(const Term& term) {
  if (term.kind == Kind::kField) return field(term);
  if (term.kind == Kind::kSlot && settled_slot(term) == nullptr) return std::nullopt;
  Result result = value_or_proxy(term);
  if (result && result->kind() == Value::Kind::kProxy && !settle(*result, term)) result.reset();
  return result;
}

Result Evaluator::value_or_proxy(const Term& term) {
  switch (term.kind) {
    case Kind::kConstant:
      return term.constant;
    case Kind::kSlot:
      return slots_[term.index];
    case Kind::kField:
    case Kind::kOptionalField:
      return field(term);
    case Kind::kRecordField: {
      Result record = value(term.operands[0]);
      if (!record || is_undefined(*record)) return record;
      return record->at(record->index_by_name(term.index));
    }
    case Kind::kLookUp:
      return look_up(term);
    case Kind::kList:
    case Kind::kBuiltin:
    case Kind::kCall:
      return apply(term);
    case Kind::kFailed:
      return has_failed(term);
    case Kind::kEach:
      return each(term);
    case Kind::kSettled:
      return settled(term);
    case Kind::kLet:
      return let(term);
    default:
      return choose(term);
  }
}

Result Evaluator::field(const Term& term) {
  const auto read = [&](const Value& subject) {
    if (term.kind == Kind::kField) {
      return (is_undefined(subject) ? term.constant : subject).field(*term.field);
    }
    return is_undefined(subject) || !subject.has(*term.field) ? Value()
                                                              : subject.field(*term.field);
  };
  const Term& operand = term.operands[0];
  // Most holes are a field of a variable, which need not be copied for that.
  if (operand.kind == Kind::kSlot) {
    const Value* subject = settled_slot(operand);
    if (subject == nullptr) return std::nullopt;
    return read(*subject);
  }
  const Result subject = value(operand);
  if (!subject) return std::nullopt;
  return read(*subject);
}

Result Evaluator::look_up(const Term& term) {
  const Result map = value(term.operands[0]);
  const Result key = value(term.operands[1]);
  if (!map || !key) return std::nullopt;
  return find_entry(*map, *key, digests_);
}

Evaluator::Path Evaluator::path_to(const Term& term, std::size_t index) const {
  Path path = path_;
  path.emplace_back(&term, index);
  return path;
}

Result Evaluator::apply(const Term& term) {
  const bool is_remembered = term.kind == Kind::kCall && gives_proxy(*term.function);
  if (is_remembered && !statement_.memos.empty()) {
    const auto found = statement_.memos.find(path_to(term));
    if (found != statement_.memos.end()) return found->second.result;
  }
  absl::InlinedVector<Value, 3> arguments;
  for (const Term& operand : term.operands) {
    if (Result argument = value(operand)) arguments.push_back(std::move(*argument));
  }
  if (arguments.size() < term.operands.size()) return std::nullopt;
  if (term.kind == Kind::kList) return Value(std::vector(arguments.begin(), arguments.end()));

  const Arguments all(arguments.data(), arguments.size());
  if (term.kind == Kind::kBuiltin) return apply_builtin(term, {all, digests_});
  Value result = at(term.position, [&] { return term.function->call(all); });
  if (is_remembered) {
    statement_.memos[path_to(term)].result = result;
    statement_.has_memory = true;
  }
  return result;
}

// The other operand is not evaluated meanwhile: it may be a call that the first one guards.
Result Evaluator::choose(const Term& term) {
  Result first = value(term.operands[0]);
  if (!first) return std::nullopt;
  if (term.kind == Kind::kIf) return value_or_proxy(term.operands[is_true(*first) ? 1 : 2]);
  const bool is_enough = term.kind == Kind::kDefault ? !is_undefined(*first)
                                                     : is_true(*first) == (term.kind == Kind::kOr);
  return is_enough ? first : value_or_proxy(term.operands[1]);
}

Result Evaluator::has_failed(const Term& term) {
  const std::size_t blockers_before = blockers();
  try {
    return value(term.operands[0]) ? Result(false) : std::nullopt;
  } catch (const TemplateError&) {
    throw;
  } catch (const std::exception&) {
    statement_.blockers.resize(blockers_before);
    return Value(true);
  }
}

// While the slot is blocked, the rest is evaluated only to start its calls.
Result Evaluator::let(const Term& term) {
  Result named = value(term.operands[0]);
  const bool is_blocked = !named;
  slots_[term.index] = std::move(named);
  Result result = value_or_proxy(term.operands[1]);
  if (is_blocked) result.reset();
  return result;
}

Result Evaluator::settled(const Term& term) {
  const bool has_begun = !statement_.memos.empty() && statement_.memos.contains(path_to(term));
  Result list;
  if (!has_begun) {
    list = value(term.operands[0]);
    if (!list || !may_hold_proxies(*list, digests_)) return list;
    if (const Digest* digest = digests_.of(*list); digest != nullptr && digest->settled) {
      return digest->settled;
    }
  }
  Result result = each(term, std::move(list));
  if (!result) return result;
  if (Digest* digest = digests_.of(statement_.memos[path_to(term)].list.value())) {
    digest->settled = result;
  }
  return result;
}

// `known` is the value of its list, if the caller has worked that out.
Result Evaluator::each(const Term& term, Result known) {
  statement_.has_memory = true;
  Memo& memo = statement_.memos[path_to(term)];
  if (known) memo.list = std::move(known);
  if (!memo.list) memo.list = value(term.operands[0]);
  if (!memo.list) return std::nullopt;
  const Value& list = *memo.list;
  const std::size_t size = size_of(list);
  // Past an element that is blocked, some more are evaluated only to start their calls.
  for (std::size_t i = memo.done; i < std::min(size, memo.done + kMaxWaits); ++i) {
    Result element;
    Result keeps = Value(true);
    {
      const Round round(*this, &term, i);
      slots_[term.index] = list.at(i);
      if (term.operands.size() > 2) keeps = value(term.operands[2]);
      if (keeps && is_true(*keeps)) element = value(term.operands[1]);
    }
    if (i > memo.done || !keeps || (is_true(*keeps) && !element)) continue;
    if (element) memo.elements.push_back(std::move(*element));
    memo.done = term.stops_at_first && !memo.elements.empty() ? size : i + 1;
    if (memo.done == size) break;
    if (statement_.memos.size() == 1) continue;
    statement_.memos.erase(statement_.memos.lower_bound(path_to(term, i)),
                           statement_.memos.lower_bound(path_to(term, i + 1)));
  }
  if (memo.done == size && !memo.result) memo.result = Value(std::move(memo.elements));
  return memo.result;
}

Evaluator::Progress Evaluator::progress_of(const ProgramNode& loop) const {
  if (statement_.loops.empty()) return {};
  const auto found = statement_.loops.find(path_to(loop.terms[0]));
  return found != statement_.loops.end() ? found->second : Progress();
}

void Evaluator::note_progress(const ProgramNode& loop, Progress progress) {
  // Most statements never wait, and should not pay for this.
  if (blockers() == 0 && !statement_.has_memory) return;
  statement_.loops[path_to(loop.terms[0])] = std::move(progress);
  statement_.has_memory = true;
}

void Evaluator::wait(const ProgramNode& node) {
  std::vector<Proxy<void>> pending;
  // Unless one of them leads to a call, all must settle before anything more can happen.
  for (const Value& blocker : std::exchange(statement_.blockers, {})) {
    if (pending.empty() || node.starts_work) pending.push_back(blocker.proxy());
  }
  absl::Status status;
  if (pending.size() == 1) {
    status = pending[0].status(node.place);
    if (pending[0].ready()) return;
  } else {
    try {
      as_completed(pending).begin();
      return;
    } catch (const Error& deadline) {
      status = deadline.status();
    }
  }
  statement_.gave_up = status;
  statement_.has_memory = true;
}

Evaluator Evaluator::split() {
  Evaluator other(0, digests_);
  other.slots_ = slots_;
  other.statement_ = std::exchange(statement_, {});
  return other;
}

}  // namespace fanout::web::internal::templates
