#include "fanout/loop/metrics.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include <map>
#include <mutex>

#include "fanout/base/text.h"
#include "fanout/loop/internal/series.h"

namespace fanout {
namespace internal {

using Slots = std::array<std::int64_t, Series::kSlots>;

// All the shares of one series.
struct Series::Total {
  const Metric* metric = nullptr;
  std::string labels;
  List<Series> live;
  Slots of_ended{};
};

namespace {

constexpr std::size_t kMostSeries = 1000;

struct MetricRegistry {
  std::mutex mutex;
  std::map<std::string_view, std::map<std::string, Series::Total>> by_name_and_labels;
};

// Never destroyed, since loops may outlive statics.
MetricRegistry& registry() {
  static auto* const registry = new MetricRegistry();
  return *registry;
}

std::string format_labels(Series::Labels labels, bool as_other) {
  std::string text;
  for (const auto& [name, value] : labels) {
    absl::StrAppend(&text, text.empty() ? "" : ",", to_absl(name), "=\"",
                    as_other ? "other"
                             : absl::StrReplaceAll(to_absl(value),
                                                   {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}),
                    "\"");
  }
  return text;
}

Series::Total& register_share(Series& series, const Metric& metric, Series::Labels labels) {
  std::string formatted = format_labels(labels, /*as_other=*/false);
  const std::lock_guard lock(registry().mutex);
  auto& totals = registry().by_name_and_labels[metric.name];
  if (!metric.has_bounded_labels && totals.size() >= kMostSeries && !totals.contains(formatted)) {
    formatted = format_labels(labels, /*as_other=*/true);
  }
  Series::Total& total = totals[formatted];
  total.metric = &metric;
  total.labels = std::move(formatted);
  total.live.push_back(series);
  return total;
}

void add_to(Slots& sum, const Series& series) {
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += series.slot(i);
}

void append_series(std::string& out, const Series::Total& total) {
  Slots slots = total.of_ended;
  for (const Series* share = total.live.front(); share != nullptr;
       share = total.live.next(*share)) {
    add_to(slots, *share);
  }
  const absl::string_view name = to_absl(total.metric->name);
  const std::string labels = total.labels.empty() ? "" : absl::StrCat("{", total.labels, "}");
  if (total.metric->type != Metric::Type::kHistogram) {
    return absl::StrAppend(&out, name, labels, " ", slots[0], "\n");
  }
  std::int64_t count = 0;
  for (std::size_t i = 0; i <= Series::kBounds.size(); ++i) {
    const std::string bound = i < Series::kBounds.size()
                                  ? absl::StrCat(static_cast<double>(Series::kBounds[i]) / 1e9)
                                  : "+Inf";
    count += slots[i + 1];
    absl::StrAppendFormat(&out, "%s_bucket{%s%sle=\"%s\"} %d\n", name, total.labels,
                          labels.empty() ? "" : ",", bound, count);
  }
  absl::StrAppendFormat(&out, "%s_sum%s %.6f\n%s_count%s %d\n", name, labels,
                        static_cast<double>(slots[0]) / 1e6, name, labels, count);
}

}  // namespace

Series::Series(const Metric& metric, Labels labels)
    : total_(register_share(*this, metric, labels)) {}

Series::~Series() {
  const std::lock_guard lock(registry().mutex);
  unlink();
  if (total_.metric->type != Metric::Type::kGauge) {
    add_to(total_.of_ended, *this);
  } else if (total_.live.empty()) {
    auto& totals = registry().by_name_and_labels[total_.metric->name];
    totals.erase(totals.find(total_.labels));
  }
}

void Series::observe(Duration length) {
  const std::int64_t nanoseconds = std::chrono::nanoseconds(length).count();
  std::size_t bucket = 0;
  while (bucket < kBounds.size() && nanoseconds > kBounds[bucket]) ++bucket;
  slots_[bucket + 1].fetch_add(1, std::memory_order_relaxed);
  add((nanoseconds + 500) / 1000);
}

}  // namespace internal

void enable_metrics() { internal::metrics_enabled = true; }

std::string metrics_text() {
  constexpr std::array<const char*, 3> kTypes = {"counter", "gauge", "histogram"};
  std::string out;
  const std::lock_guard lock(internal::registry().mutex);
  for (const auto& [name, totals] : internal::registry().by_name_and_labels) {
    if (totals.empty()) continue;
    const internal::Metric& metric = *totals.begin()->second.metric;
    absl::StrAppendFormat(&out, "# HELP %1$s %2$s\n# TYPE %1$s %3$s\n", internal::to_absl(name),
                          internal::to_absl(metric.help),
                          kTypes[static_cast<std::size_t>(metric.type)]);
    for (const auto& [labels, total] : totals) internal::append_series(out, total);
  }
  return out;
}

}  // namespace fanout
