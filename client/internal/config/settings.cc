#include "fanout/client/internal/config/settings.h"
#include "fanout/base/text.h"
#include "fanout/client/internal/http/http_head.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "fanout/loop/error.h"

namespace fanout::internal {
namespace {

void require(bool holds, absl::string_view rule) {
  if (!holds) throw Error(absl::InvalidArgumentError(absl::StrCat("bad option: ", rule)));
}

// "pkg.Service" is "/pkg.Service/", and "pkg.Service/Method" is "/pkg.Service/Method".
std::string path_of_key(absl::string_view key) {
  if (is_http_call_name(to_std(key))) return std::string(key);
  absl::ConsumePrefix(&key, "/");
  return absl::StrCat("/", key, absl::StrContains(key, '/') ? "" : "/");
}

bool is_key(absl::string_view key) {
  absl::ConsumePrefix(&key, "/");
  const std::pair<absl::string_view, absl::string_view> names =
      absl::StrSplit(key, absl::MaxSplits('/', 1));
  return is_service_name(names.first) && (names.second.empty() || is_method_name(names.second));
}

// An HTTP call has no level between its own and the default.
std::string_view service_of(std::string_view path) {
  return is_http_call_name(path) ? path : path.substr(0, path.rfind('/') + 1);
}

void validate(const std::optional<BreakerPolicy>& policy, absl::string_view name) {
  if (!policy) return;
  require(policy->failures >= 1, absl::StrCat(name, ".failures must be at least 1"));
  require(policy->pause > Duration::zero(), absl::StrCat(name, ".pause must be positive"));
}

template <class T>
void take(T& base, T& over) {
  if (over) base = std::move(over);
}

}  // namespace

bool is_method_name(absl::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-';
  });
}

bool is_service_name(absl::string_view name) {
  const std::vector<absl::string_view> parts = absl::StrSplit(name, '.');
  return std::ranges::all_of(parts, is_method_name);
}

void validate(const CallOptions& options) {
  require(!options.retry || !options.hedge, "set retry or hedge, not both");
  if (const auto& retry = options.retry) {
    require(retry->max_attempts >= 1, "retry.max_attempts must be at least 1");
    require(retry->initial_backoff >= Duration::zero() && retry->max_backoff >= Duration::zero(),
            "retry.initial_backoff and retry.max_backoff may not be negative");
    require(retry->backoff_multiplier > 0, "retry.backoff_multiplier must be positive");
  }
  if (const auto& hedge = options.hedge) {
    require(hedge->max_attempts >= 1, "hedge.max_attempts must be at least 1");
    require(hedge->percentile >= 1 && hedge->percentile <= 100,
            "hedge.percentile must be from 1 to 100");
  }
}

void validate(const ServiceOptions& options) {
  validate(options.calls);
  for (const auto& [key, method] : options.methods) {
    require(is_http_call_name(key) || is_key(key),
            absl::StrCat("methods has \"", key, "\", which is not pkg.Service[/Method]"));
    validate(method);
  }
  require(std::ranges::count(options.interceptors, nullptr) == 0, "an interceptor is null");
  validate(options.ejection, "ejection");
  validate(options.circuit_breaker, "circuit_breaker");
  require(options.retry_budget.max_tokens > 0 && options.retry_budget.token_ratio > 0,
          "retry_budget.max_tokens and retry_budget.token_ratio must be positive");
  require(options.max_calls_in_flight != 0, "max_calls_in_flight must be at least 1");
  require(options.max_connections != 0, "max_connections must be at least 1");
  require(options.max_calls_per_connection >= 1 &&
              options.max_calls_per_connection <= ServiceOptions().max_calls_per_connection,
          "max_calls_per_connection must be from 1 to 2^30");
  require(std::min({options.resolve_interval, options.connect_timeout, options.keepalive_interval,
                    options.keepalive_timeout}) > Duration::zero(),
          "resolve_interval, connect_timeout and the keepalive times must be positive");
}

void override_options(CallOptions& base, CallOptions over) {
  take(base.timeout, over.timeout);
  base.metadata.override_with(over.metadata);
  take(base.wait_for_ready, over.wait_for_ready);
  take(base.compression, over.compression);
  take(base.max_receive_bytes, over.max_receive_bytes);
  take(base.max_send_bytes, over.max_send_bytes);
  take(base.max_metadata_bytes, over.max_metadata_bytes);
  take(base.hash_key, over.hash_key);
  take(base.credentials, over.credentials);
  if (over.retry || over.hedge) {
    base.retry = std::move(over.retry);
    base.hedge = std::move(over.hedge);
  }
}

MethodSettings::MethodSettings(std::string_view path, const ServiceOptions& options,
                               const OptionsByPath& service_config)
    : code_(options.calls) {
  for (const std::string_view level : {service_of(path), path}) {
    for (const auto& [key, method] : options.methods) {
      if (path_of_key(key) == level) override_options(code_, method);
    }
  }
  for (const std::string_view level : {path, service_of(path), std::string_view()}) {
    const auto found = service_config.find(level);
    if (found == service_config.end()) continue;
    config_ = found->second;
    declared_repeatable_ = !level.empty() && (config_.retry || config_.hedge);
    break;
  }
}

const CallOptions* MethodSettings::repetition(const CallOptions* per_call) const {
  for (const CallOptions* level : {per_call, &code_, &config_}) {
    if (level != nullptr && (level->retry || level->hedge)) return level;
  }
  static const auto* const one_retry = new CallOptions{.retry = RetryPolicy{}};
  return one_retry;
}

}  // namespace fanout::internal
