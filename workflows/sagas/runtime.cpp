#include "workflows/sagas/runtime.hpp"

#include <fmt/format.h>

#include "workflows/sagas/records.hpp"

namespace tmd::sagas {

std::string guard_id(const std::string& name, const Step& step, const std::string& saga_id) {
  return fmt::format("{}/{}.{}", name, step.name, saga_id);
}

std::string record_name_in(const std::string& guard_id) {
  return guard_id.substr(0, guard_id.rfind('/'));
}

std::string saga_id_in(const std::string& guard_id) {
  return guard_id.substr(guard_id.rfind('.') + 1);
}

Values Errand::values() const {
  Values values(definition->name, key, id, Json::parse(input));
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!results[i].empty()) values.set_result(definition->steps[i].name, Json::parse(results[i]));
  }
  return values;
}

std::string Errand::guard_row() const {
  return guard_id(record_name(definition->name, key), step(), id);
}

}  // namespace tmd::sagas
