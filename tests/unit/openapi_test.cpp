// docs/openapi.yaml is what tmd/api/api.proto says, comments included. With TMD_REWRITE=1 the test
// writes the file anew.
#include <fmt/format.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <iomanip>
#include <map>
#include <regex>
#include <sstream>

#include "tests/support/process.hpp"

namespace tmd::test {
namespace {

namespace proto = google::protobuf;

constexpr const char* kOpenApiHead =
    R"(# Made from tmd/api/api.proto by tests/unit/openapi_test.cpp.
openapi: 3.1.0
info:
  title: tmd
  version: "1"
  description: Transactions on the caller's own database connections. http.md explains the steps.
)";

constexpr const char* kOpenApiOperation = R"(  /v1/{0}:
    post:
      operationId: {0}
      description: {1}
      requestBody:
        required: true
        content: {{application/json: {{schema: {{{2}}}}}}}
      responses:
        "200":
          description: Done.
          content: {{application/json: {{schema: {{{3}}}}}}}
        default: {{$ref: "#/components/responses/Error"}}
)";

constexpr const char* kOpenApiComponents = R"(components:
  responses:
    Error:
      description: Refused, and nothing has changed.
      content: {{application/json: {{schema: {{{}}}}}}}
  schemas:
)";

class OpenApi {
 public:
  std::string describe(const proto::FileDescriptor& file) {
    std::string text = kOpenApiHead + std::string("paths:\n");
    for (int i = 0; i < file.service(0)->method_count(); ++i) {
      const proto::MethodDescriptor& method = *file.service(0)->method(i);
      std::string name = method.name();
      name[0] = static_cast<char>(std::tolower(name[0]));
      text += fmt::format(kOpenApiOperation, name, comment_of(method),
                          schema_of(*method.input_type()), schema_of(*method.output_type()));
    }
    text += fmt::format(kOpenApiComponents, schema_of(*file.FindMessageTypeByName("Error")));
    for (const auto& [name, schema] : schemas_) text += fmt::format("    {}:\n{}", name, schema);
    return text;
  }

 private:
  // Quoted, or empty.
  static std::string comment_of(const auto& element) {
    proto::SourceLocation place;
    element.GetSourceLocation(&place);
    const std::string comment = place.leading_comments + place.trailing_comments;
    if (comment.empty()) return {};
    std::ostringstream text;
    text << std::quoted(std::regex_replace(comment, std::regex("^ |\n"), ""));
    return text.str();
  }

  static std::string description_of(const auto& element, const std::string& before,
                                    const std::string& after = "") {
    const std::string comment = comment_of(element);
    return comment.empty() ? "" : before + "description: " + comment + after;
  }

  static std::string name_of(const auto& type) {
    return type.full_name().substr(type.file()->package().size() + 1);
  }

  static std::string reference_to(const auto& type) {
    return fmt::format("$ref: \"#/components/schemas/{}\"", name_of(type));
  }

  std::string schema_of(const proto::Descriptor& message) {
    if (message.well_known_type() == proto::Descriptor::WELLKNOWNTYPE_LISTVALUE)
      return "type: array";
    if (message.name() == "Json") return "type: object";
    std::string text = "      type: object\n" + description_of(message, "      ", "\n");
    if (message.field_count() > 0) text += "      properties:\n";
    for (int i = 0; i < message.field_count(); ++i) {
      const proto::FieldDescriptor& field = *message.field(i);
      text += fmt::format("        {}: {{{}{}}}\n", field.name(), whole_schema_of(field),
                          description_of(field, ", "));
    }
    return define(message, text);
  }

  std::string whole_schema_of(const proto::FieldDescriptor& field) {
    if (field.is_map()) {
      return fmt::format("type: object, additionalProperties: {{{}}}",
                         schema_of(*field.message_type()->map_value()));
    }
    if (!field.is_repeated()) return schema_of(field);
    return fmt::format("type: array, items: {{{}}}", schema_of(field));
  }

  std::string schema_of(const proto::EnumDescriptor& type) {
    std::string text = "      type: string\n      enum:\n";
    for (int i = 0; i < type.value_count(); ++i) {
      const std::string comment = comment_of(*type.value(i));
      text += fmt::format("        - {}{}\n", type.value(i)->name(),
                          comment.empty() ? "" : "  # " + comment.substr(1, comment.size() - 2));
    }
    return define(type, text);
  }

  // JSON's numbers cannot hold 64 bits, so protobuf writes those as strings.
  std::string schema_of(const proto::FieldDescriptor& field) {
    using Field = proto::FieldDescriptor;
    switch (field.cpp_type()) {
      case Field::CPPTYPE_MESSAGE: return schema_of(*field.message_type());
      case Field::CPPTYPE_ENUM: return schema_of(*field.enum_type());
      case Field::CPPTYPE_BOOL: return "type: boolean";
      case Field::CPPTYPE_INT32: return "type: integer";
      case Field::CPPTYPE_UINT32: return "type: integer, minimum: 0";
      case Field::CPPTYPE_INT64:
      case Field::CPPTYPE_UINT64:
        return fmt::format("type: string, format: {}", field.cpp_type_name());
      case Field::CPPTYPE_STRING:
        return field.type() == Field::TYPE_BYTES ? "type: string, contentEncoding: base64"
                                                 : "type: string";
      default: return "type: number";
    }
  }

  std::string define(const auto& type, const std::string& schema) {
    EXPECT_EQ(schemas_.emplace(name_of(type), schema).first->second, schema) << "two have one name";
    return reference_to(type);
  }

  std::map<std::string, std::string> schemas_;
};

TEST(OpenApiFile, MatchesTheSchema) {
  const TempDir folder;
  must_run({{"protoc", "--include_imports", "--include_source_info", "-o", folder / "all", "-I",
             source_dir(), "tmd/api/api.proto"}});
  proto::FileDescriptorSet files;
  ASSERT_TRUE(files.ParseFromString(read_file(folder / "all")));
  proto::DescriptorPool pool;
  for (const proto::FileDescriptorProto& file : files.file()) ASSERT_TRUE(pool.BuildFile(file));

  const std::string wanted = OpenApi().describe(*pool.FindFileByName("tmd/api/api.proto"));
  const std::filesystem::path file = source_dir() / "docs/openapi.yaml";
  if (std::getenv("TMD_REWRITE")) write_file(file, wanted);
  EXPECT_EQ(read_file(file), wanted) << "Run it with TMD_REWRITE=1, and review the diff.";
}

}  // namespace
}  // namespace tmd::test
