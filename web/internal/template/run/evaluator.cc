#include "fanout/web/internal/template/run/evaluator.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <typeinfo>

#include "fanout/base/text.h"
#include "fanout/proxy/as_completed.h"
#include "fanout/web/internal/template/builtins/builtins.h"
#include "fanout/web/internal/template/builtins/list_filters.h"
#include "fanout/web/internal/template/builtins/operations.h"
#include "fanout/web/template_error.h"

namespace fanout::web::internal::templates {
namespace {

using Kind = Term::Kind;
using Result = Evaluator::Result;

bool is_undefined(const Value& value) { return value.kind() == Value::Kind::kNull; }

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
      if (!attempt_.gave_up.ok()) throw Error(attempt_.gave_up, term.position.file_and_line());
      std::vector<Value>& blockers = attempt_.blockers;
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
    default:
      return choose(term);
  }
}

Result Evaluator::field(const Term& term) {
  const auto read = [&](const Value& subject) {
    const Value& message = is_undefined(subject) ? term.constant : subject;
    const bool is_unset = term.kind == Kind::kOptionalField && !message.has(*term.field);
    return is_unset ? Value() : message.field(*term.field);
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
  if (is_undefined(*map) || is_undefined(*key)) return Value();
  constexpr std::size_t kWorthAnIndex = 8;
  if (map->repeated_field() == nullptr || map->size() < kWorthAnIndex) return map->find(*key);

  MapIndex& index = indexes_[&term];
  if (index.map.repeated_field() != map->repeated_field() ||
      &index.map.message() != &map->message()) {
    index = {*map, map->entries()};
  }
  const auto found = std::ranges::partition_point(
      index.entries, [&](const auto& entry) { return std::is_lt(compare(entry.first, *key)); });
  return found != index.entries.end() && std::is_eq(compare(found->first, *key)) ? found->second
                                                                                 : Value();
}

Evaluator::Path Evaluator::path_to(const Term& term, std::size_t index) const {
  Path path = path_;
  path.emplace_back(&term, index);
  return path;
}

Result Evaluator::apply(const Term& term) {
  const bool is_remembered = term.kind == Kind::kCall && gives_proxy(*term.function);
  if (is_remembered && !attempt_.memos.empty()) {
    const auto found = attempt_.memos.find(path_to(term));
    if (found != attempt_.memos.end()) return found->second.result;
  }
  absl::InlinedVector<Value, 3> arguments;
  for (const Term& operand : term.operands) {
    if (Result argument = value(operand)) arguments.push_back(std::move(*argument));
  }
  if (arguments.size() < term.operands.size()) return std::nullopt;
  if (term.kind == Kind::kList) return Value(std::vector(arguments.begin(), arguments.end()));

  for (std::size_t i = 0; term.kind == Kind::kBuiltin && i < arguments.size(); ++i) {
    if (is_undefined(arguments[i]) && !term.builtin->parameters[i].requirement.takes_undefined) {
      term.operands[i].position.fail("this value is undefined");
    }
  }
  Value result = at(term.position, [&] {
    const Arguments all(arguments.data(), arguments.size());
    return term.kind == Kind::kCall ? term.function->call(all) : term.builtin->apply(all);
  });
  if (is_remembered) {
    attempt_.memos[path_to(term)].result = result;
    attempt_.has_memory = true;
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
    attempt_.blockers.resize(blockers_before);
    return Value(true);
  }
}

Result Evaluator::each(const Term& term) {
  attempt_.has_memory = true;
  Memo& memo = attempt_.memos[path_to(term)];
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
    ++memo.done;
    if (attempt_.memos.size() == 1) continue;
    attempt_.memos.erase(attempt_.memos.lower_bound(path_to(term, i)),
                         attempt_.memos.lower_bound(path_to(term, i + 1)));
  }
  if (memo.done == size && !memo.result) memo.result = Value(std::move(memo.elements));
  return memo.result;
}

Evaluator::Progress Evaluator::progress_of(const Node& loop) const {
  if (attempt_.loops.empty()) return {};
  const auto found = attempt_.loops.find(path_to(loop.terms[0]));
  return found != attempt_.loops.end() ? found->second : Progress();
}

void Evaluator::note_progress(const Node& loop, Progress progress) {
  // Most statements never wait, and should not pay for this.
  if (blockers() == 0 && !attempt_.has_memory) return;
  attempt_.loops[path_to(loop.terms[0])] = std::move(progress);
  attempt_.has_memory = true;
}

void Evaluator::wait(const Node& node) {
  std::vector<Proxy<void>> pending;
  // Unless one of them leads to a call, all must settle before anything more can happen.
  for (const Value& blocker : std::exchange(attempt_.blockers, {})) {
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
  attempt_.gave_up = status;
  attempt_.has_memory = true;
}

Evaluator Evaluator::split() {
  Evaluator other(0, indexes_);
  other.slots_ = slots_;
  other.attempt_ = std::exchange(attempt_, {});
  return other;
}

}  // namespace fanout::web::internal::templates
