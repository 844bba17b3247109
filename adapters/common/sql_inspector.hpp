// adapters/common/sql_inspector.hpp: the checks and the setup that are the same in every dialect.
#pragma once

#include <memory>

#include "adapters/common/sql_resource.hpp"
#include "xa/inspector.hpp"

namespace tmd::adapters {

// Nothing for NULL.
std::optional<xa::Duration> milliseconds(const std::string& text);

class SqlInspector : public xa::Inspector {
 public:
  const xa::ResourceInfo& info() const final { return info_; }
  xa::Resource& resource() final { return *database_; }
  std::vector<xa::Diagnosis> checkup() final;
  std::string table_trouble() final;
  xa::SetupStep grants(const std::vector<std::string>& rights,
                       const std::string& account) const override;

 protected:
  // As it stands after TO. If it is empty, the URL's user.
  virtual std::string grantee_for(const std::string& account) const = 0;

  using Grade = xa::Diagnosis::Grade;
  using Row = std::vector<std::string>;

  SqlInspector(xa::ResourceInfo info, std::unique_ptr<SqlResource> database)
      : info_(std::move(info)), database_(std::move(database)) {}

  virtual std::vector<xa::Diagnosis> own_checks() = 0;

  SqlResource::Rows query(const std::string& sql) { return database_->query(sql); }
  std::string value(const std::string& sql) { return query(sql).at(0).at(0); }
  std::vector<std::string> column(const std::string& sql);

  // `gap`, or else a pass that says `otherwise`.
  static xa::Diagnosis unless(bool well, std::string otherwise, xa::Diagnosis gap);

  xa::Diagnosis check_ending(bool allowed, const std::string& grant) const;

  // "a, b, c and 7 more"
  static std::string some_of(const std::vector<std::string>& names);

  // `right` is what stands between GRANT and TO.
  static void grant(xa::SetupStep& step, const std::string& right, const std::string& grantee);

  // Creates tmd's tables, and grants what the daemon and the applications need on them.
  std::vector<xa::SetupStep> table_steps(const std::string& daemon,
                                         const std::vector<std::string>& applications) const;

  const xa::ResourceInfo info_;
  const std::unique_ptr<SqlResource> database_;

 private:
  xa::Diagnosis check_tables();
};

}  // namespace tmd::adapters
