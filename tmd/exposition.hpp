// tmd/exposition.hpp: writes Prometheus's text format. A label's value must need no escaping.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "tmd/statistics.hpp"

namespace tmd::daemon {

class Exposition {
 public:
  // Each starts the family that the samples after it belong to.
  Exposition& gauge(std::string_view name, std::string_view help) {
    return family(name, "gauge", help);
  }
  Exposition& counter(std::string_view name, std::string_view help) {
    return family(name, "counter", help);
  }

  void sample(auto value) { line("", static_cast<double>(value)); }
  Exposition& sample(std::string_view label, std::string_view word, auto value) {
    line(fmt::format("{{{}=\"{}\"}}", label, word), static_cast<double>(value));
    return *this;
  }

  void histogram(std::string_view name, std::string_view help, const Histogram& histogram) {
    family(name, "histogram", help);
    double count = 0;
    for (std::size_t bucket = 0; bucket <= Histogram::kBounds.size(); ++bucket) {
      count += static_cast<double>(histogram.count(bucket));
      const bool last = bucket == Histogram::kBounds.size();
      line(fmt::format("_bucket{{le=\"{}\"}}",
                       last ? "+Inf" : fmt::to_string(Histogram::kBounds[bucket])),
           count);
    }
    line("_sum", histogram.sum());
    line("_count", count);
  }

  std::string text;

 private:
  Exposition& family(std::string_view name, std::string_view type, std::string_view help) {
    name_ = name;
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
    return *this;
  }

  void line(std::string_view suffix, double value) {
    text += fmt::format("{}{} {}\n", name_, suffix, value);
  }

  std::string_view name_;
};

}  // namespace tmd::daemon
