#include "tests/database/crash/cell.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

namespace tmd::test {
namespace {

constexpr const char* kApplication = "crash-matrix";  // which the client's first frame holds

}  // namespace

Proxy::Hook Gate::hook(const Stop& stop) {
  ++missing_;
  return [this, stop, lost = lost_] {
    --missing_;
    const bool cut = stop.held != Stop::Held::ByDaemon && lost.get().contains(stop.wire);
    return cut ? Proxy::Verdict::Cut : Proxy::Verdict::Forward;
  };
}

void Gate::open(const std::set<Wire>& lost) {
  if (!std::exchange(open_, true)) opening_.set_value(lost);
}

Cell::Cell(const Bank& bank, const Daemon& daemon, const Errand& errand, std::string name,
           Step step)
    : name(std::move(name)),
      step(std::move(step)),
      daemon(daemon),
      to_orders_(bank.orders.port),
      to_stock_(bank.stock.port),
      to_daemon_(daemon.socket()) {
  hold({Wire::Daemon, Stop::Held::Request, kApplication}, before_begin);
  if (this->step.standing != Step::Standing::Working) {
    hold(end_of_work(*errand.route), before_commit);
  }
  for (const Stop& stop : this->step.stops) hold(stop, at_step);

  client_.emplace([&] {
    Clerk clerk(Client(to_daemon_.socket(), {kApplication, kPatience}),
                bank.orders.via(to_orders_.port()), bank.stock.via(to_stock_.port()));
    clerk.run(errand);
    ::pause();
  });
}

Cell::~Cell() {
  client_->signal(SIGKILL);
  for (Gate* gate : {&before_begin, &before_commit, &at_step}) gate->open();
  client_->wait();
}

void Cell::hold(const Stop& stop, Gate& gate) {
  Proxy& proxy = stop.wire == Wire::Orders  ? to_orders_
                 : stop.wire == Wire::Stock ? to_stock_
                                            : to_daemon_;
  if (stop.held == Stop::Held::Reply) {
    proxy.after(stop.request, gate.hook(stop));
  } else {
    proxy.before(stop.request, gate.hook(stop));
  }
}

bool Cell::shown_by(const std::vector<std::string>& prepared, const Books& books) const {
  const std::string tx = id();
  return std::ranges::all_of(step.stops, [&](const Stop& stop) {
    const bool orders = stop.wire == Wire::Orders;
    if (stop.shows == Stop::Shows::Committed) {
      return (orders ? books.orders : books.stock).ledger.contains(tx);
    }
    const std::string branch = tx + (orders ? ".0." : ".1.");
    return stop.shows == Stop::Shows::Nothing ||
           std::ranges::any_of(prepared,
                               [&](const auto& name) { return name.starts_with(branch); });
  });
}

bool Cell::answered() const {
  const Testimony said = testimony();
  return !said.empty() && !said.begin()->second.answers.empty();
}

std::string Cell::id() const {
  const Testimony said = testimony();
  return said.empty() ? "" : said.begin()->first;
}

Testimony Cell::testimony() const {
  Testimony said;
  hear(said, client_->out());
  return said;
}

}  // namespace tmd::test
