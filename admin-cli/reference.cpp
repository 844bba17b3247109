#include "admin-cli/reference.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "admin-cli/output.hpp"

namespace tmd::cli {
namespace {

using Words = std::vector<std::string>;

bool takes_value(const CLI::Option& option) { return option.get_items_expected_max() > 0; }

// CLI11 spells a type as "TEXT", or with its checks as "TEXT:{one,other}".
Words choices_of(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const std::size_t open = type.find('{');
  if (open == std::string::npos) return {};
  return CLI::detail::split(type.substr(open + 1, type.find('}') - open - 1), ',');
}

std::string roff(std::string_view text) {
  std::string escaped = "\\&";  // keeps a leading dot or apostrophe from being a request
  for (const char letter : text) {
    switch (letter) {
      case '\\': escaped += "\\e"; break;
      case '-': escaped += "\\-"; break;
      case '\n': escaped += "\n\\&"; break;
      default: escaped += letter;
    }
  }
  return escaped;
}

std::string option_entry(const CLI::Option& option) {
  std::string term = fmt::format("\\fB{}\\fR", roff(option.get_name()));
  if (option.nonpositional() && takes_value(option)) {
    const std::string type = option.get_type_name();
    term += fmt::format(" \\fI{}\\fR", roff(type.substr(0, type.find(':'))));
  }
  std::string text = option.get_description() + '.';
  if (const Words choices = choices_of(option); !choices.empty()) {
    text += fmt::format(" One of: {}.", CLI::detail::join(choices, ", "));
  }
  if (option.get_required()) text += " Required.";
  if (!option.get_envname().empty()) text += fmt::format(" Also ${}.", option.get_envname());
  if (takes_value(option) && !option.get_default_str().empty()) {
    text += fmt::format(" The default is {}.", option.get_default_str());
  }
  return fmt::format(".TP\n{}\n{}\n", term, roff(text));
}

std::string command_entries(const CLI::App& parent, const std::string& prefix) {
  std::string entries;
  for (const CLI::App* command : parent.get_subcommands({})) {
    const std::string name = prefix + command->get_name();
    entries += fmt::format(".SS {}\n{}.\n", name, roff(command->get_description()));
    if (command->get_footer() != parent.get_footer()) entries += roff(command->get_footer()) + '\n';
    for (const CLI::Option* option : command->get_options()) {
      if (option != command->get_help_ptr()) entries += option_entry(*option);
    }
    entries += command_entries(*command, name + ' ');
  }
  return entries;
}

std::string manual(const CLI::App& app) {
  std::string page = ".SH OPTIONS\n";
  for (const CLI::Option* option : app.get_options()) page += option_entry(*option);
  return page + ".SH COMMANDS\n" + command_entries(app, "");
}

// Nothing where a file's name or free text follows.
Words candidates(const CLI::App& app, std::span<const std::string> before, bool dashed) {
  const CLI::App* innermost = &app;
  std::vector<const CLI::Option*> options = app.get_options();
  const CLI::Option* awaiting_value = nullptr;
  for (const std::string& word : before) {
    if (std::exchange(awaiting_value, nullptr) != nullptr) continue;
    for (const CLI::Option* option : options) {
      if (word.starts_with('-') && option->check_name(word) && takes_value(*option)) {
        awaiting_value = option;
      }
    }
    const std::vector<const CLI::App*> commands = innermost->get_subcommands({});
    const auto command = std::ranges::find(commands, word, &CLI::App::get_name);
    if (command == commands.end()) continue;
    std::erase(options, innermost->get_help_ptr());
    innermost = *command;
    std::ranges::copy(innermost->get_options(), std::back_inserter(options));
  }
  if (awaiting_value != nullptr) return choices_of(*awaiting_value);

  Words words;
  if (dashed) {
    for (const CLI::Option* option : options) {
      for (const std::string& name : option->get_lnames()) words.push_back("--" + name);
    }
  } else {
    for (const CLI::App* command : innermost->get_subcommands({}))
      words.push_back(command->get_name());
  }
  return words;
}

std::string completions(const CLI::App& app, std::span<const std::string> words) {
  const std::string& prefix = words.back();
  std::string lines;
  for (const std::string& word :
       candidates(app, words.first(words.size() - 1), prefix.starts_with('-'))) {
    if (word.starts_with(prefix)) lines += word + '\n';
  }
  return lines;
}

}  // namespace

bool print_reference(const CLI::App& app, std::span<const std::string> arguments) {
  if (arguments.size() == 1 && arguments[0] == "--manual") {
    print(manual(app));
  } else if (arguments.size() > 1 && arguments[0] == "--complete") {
    print(completions(app, arguments.subspan(1)));
  } else {
    return false;
  }
  return true;
}

}  // namespace tmd::cli
