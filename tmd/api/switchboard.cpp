#include "tmd/api/switchboard.hpp"

#include <limits>
#include <utility>

namespace tmd::daemon {
namespace {

constexpr std::size_t kMaxApprovals = 4096;

}  // namespace

Switchboard::~Switchboard() {
  for (const std::shared_ptr<Line>& line : std::exchange(inquiries_, {})) line->hear(std::nullopt);
}

void Switchboard::inquire(const std::string& client, std::string id, xa::Time until, Heard heard) {
  const auto line = std::make_shared<Line>(*this, client);
  inquiries_.insert(line);
  line->ask(xa::Inquire{std::move(id)}, until,
            [this, weak = std::weak_ptr(line), heard = std::move(heard)](const auto& response) {
              weak.lock()->close();
              inquiries_.erase(weak.lock());
              heard(response);
            });
}

void Switchboard::reply(xa::SessionId session, const xa::Response& response) {
  const auto line = lines_.find(session);
  if (line == lines_.end()) return;
  loop_.post([weak = line->second->weak_from_this(), response] {
    if (const std::shared_ptr<Line> alive = weak.lock()) alive->hear(response);
  });
}

bool Switchboard::approved(const std::string& what) {
  const std::uint32_t epoch = incarnation_.engine().operations().epoch();
  if (std::exchange(approvals_epoch_, epoch) != epoch) approvals_.clear();
  return approvals_.contains(what);
}

void Switchboard::approve(std::string what, std::uint32_t epoch) {
  if (approvals_.size() == kMaxApprovals) approvals_.clear();
  if (epoch == approvals_epoch_) approvals_.insert(std::move(what));
}

Line::Line(Switchboard& board, const std::string& client) : board_(board), timer_(board.loop_) {
  recovery::Engine& engine = board.incarnation_.engine();
  if (board.spares_.empty()) {
    welcome_ = engine.open_session(client, board.clock().now());
  } else {
    sequence_ = board.spares_.back().sequence;
    welcome_ =
        engine.reopen_session(board.spares_.back().session, sequence_, client, board.clock().now());
    board.spares_.pop_back();
  }
  board.lines_.emplace(welcome_.session, this);
}

xa::TxId Line::next_id() {
  return {welcome_.log, board_.clock().now(), welcome_.incarnation, welcome_.session, ++sequence_};
}

// An Agent keeps to the protocol, so a ProtocolError would be our own bug.
bool Line::tell(const xa::Request& request) {
  if (!open_) return false;
  std::visit(xa::Match{[](const xa::Hello&) {}, [](const xa::AdminRequest&) {},
                       [this](const auto& message) {
                         board_.incarnation_.engine().handle(welcome_.session, message,
                                                             board_.clock().now());
                       }},
             request);
  board_.incarnation_.stir();
  return true;
}

bool Line::ask(const xa::Request& request, xa::Time until, Heard heard) {
  if (!open_) return false;
  heard_ = std::move(heard);
  timer_.at(board_.clock().steady(until), [this] { shared_from_this()->hear(std::nullopt); });
  return tell(request);
}

// An answer that is still owed must never reach the next user of the number.
void Line::close() {
  if (!std::exchange(open_, false)) return;
  recovery::Engine& engine = board_.incarnation_.engine();
  if (!heard_ && !engine.coordinator().current(welcome_.session) &&
      sequence_ < std::numeric_limits<std::uint32_t>::max()) {
    board_.spares_.push_back({welcome_.session, sequence_});
  }
  board_.lines_.erase(welcome_.session);
  engine.close_session(welcome_.session, board_.clock().now());
  board_.incarnation_.stir();
}

void Line::hear(const std::optional<xa::Response>& response) {
  if (!heard_) return;
  if (!response) close();
  std::exchange(heard_, nullptr)(response);
}

}  // namespace tmd::daemon
