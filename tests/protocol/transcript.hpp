// tests/protocol/transcript.hpp: tests that read as a story.
//
// A transcript is a series of steps: lines of input, "----", and all that the state machine does in
// response, up to a blank line. Lines that start with # are comments. With TMD_REWRITE=1 the files
// are written anew; review that diff as you would code.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "xa/resource.hpp"

namespace tmd::test {

using Words = std::vector<std::string>;

// Takes one line of input, and returns the lines of output.
using Machine = std::function<std::string(const Words&)>;

std::vector<std::string> transcripts_in(const std::string& folder);
std::string transcript_name(const testing::TestParamInfo<std::string>& info);
void check_transcript(const std::filesystem::path& file, const Machine& machine);

// "orders" and "stock" have witnesses, "legacy" has none, and "core" is a last resource.
const std::vector<xa::ResourceInfo>& story_resources();

// The outcome that is spelled so, with a hyphen for a space.
Outcome outcome_named(std::string word);

}  // namespace tmd::test
