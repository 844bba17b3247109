#include "bench/tournament.hpp"

#include <cstdio>
#include <regex>

#include "bench/figures.hpp"

namespace tmd::bench {
namespace {

struct Entrant {
  Contender contender;
  Runner run;
};

struct Score {
  const Contender* contender;
  std::vector<double> rounds;
};

bool picks(const std::string& pattern, const std::string& name) {
  return std::regex_search(name, std::regex(pattern));
}

double figure_of(const Contest& contest, const Runner& run, int slice_ms) {
  const std::vector<double> commits =
      run({contest.clients, contest.rows, std::chrono::milliseconds(slice_ms)});
  if (contest.figure == Figure::PerSecond) {
    return static_cast<double>(commits.size()) * 1000 / slice_ms;
  }
  return percentile(commits, contest.figure == Figure::CommitP50 ? 50 : 99);
}

std::vector<Score> compete(const std::vector<Entrant>& field, const Contest& contest,
                           const Rules& rules) {
  std::vector<Score> scores(field.size());
  for (int round = 0; round < rules.rounds; ++round) {
    for (std::size_t turn = 0; turn < field.size(); ++turn) {
      const std::size_t n = round % 2 == 0 ? turn : field.size() - 1 - turn;
      scores[n].contender = &field[n].contender;
      scores[n].rounds.push_back(figure_of(contest, field[n].run, rules.slice_ms));
    }
  }
  return scores;
}

std::vector<Score> best_of_each_name(const std::vector<Score>& scores, const Contest& contest) {
  std::vector<Score> best;
  for (const Score& score : scores) {
    if (best.empty() || best.back().contender->name != score.contender->name) {
      best.push_back(score);
    } else if ((median(score.rounds) > median(best.back().rounds)) ==
               (contest.figure == Figure::PerSecond)) {
      best.back() = score;
    }
  }
  return best;
}

double median_ratio(Score score, const Score& yardstick) {
  std::ranges::transform(score.rounds, yardstick.rounds, score.rounds.begin(), std::divides());
  return median(score.rounds);
}

void print_table(const Contest& contest, const std::vector<Score>& scores) {
  std::vector<Score> yardsticks = scores;
  std::erase_if(yardsticks, [](const Score& score) { return !score.contender->yardstick; });
  const bool rate = contest.figure == Figure::PerSecond;
  fmt::print("\n| {} | {} |", contest.name,
             rate                                  ? "tps"
             : contest.figure == Figure::CommitP50 ? "Commit p50, ms"
                                                   : "Commit p99, ms");
  for (const Score& yardstick : yardsticks) fmt::print(" ÷ {} |", yardstick.contender->name);
  fmt::print("\n|---|--:|");
  for (std::size_t n = 0; n < yardsticks.size(); ++n) fmt::print("--:|");
  for (const Score& score : scores) {
    fmt::print("\n| {} | {:.{}f} |", score.contender->name, median(score.rounds), rate ? 0 : 2);
    for (const Score& yardstick : yardsticks)
      fmt::print(" {:.2f} |", median_ratio(score, yardstick));
  }
  fmt::print("\n");
  std::fflush(stdout);
}

}  // namespace

void tournament(const Rules& rules, const std::vector<Contest>& contests,
                const std::function<std::vector<Contender>(Arena&)>& field) {
  for (const Disk disk : rules.disks) {
    Arena arena(disk);
    std::vector<Entrant> entrants;
    for (const Contender& contender : field(arena)) {
      if (picks(rules.contenders, contender.name))
        entrants.push_back({contender, contender.enter()});
    }
    if (entrants.empty())
      throw std::runtime_error("no contender's name matches " + rules.contenders);
    fmt::print("\n## {}\n\n", title_of(disk));
    print_setting(arena.postgres, arena.mysql);
    fmt::print("Medians of {} rounds of {} ms.\n", rules.rounds, rules.slice_ms);
    for (const Contest& contest : contests) {
      if (!picks(rules.contests, contest.name)) continue;
      print_table(contest, best_of_each_name(compete(entrants, contest, rules), contest));
    }
  }
}

}  // namespace tmd::bench
