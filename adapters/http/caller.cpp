#include "adapters/http/caller.hpp"

#include <curl/curl.h>
#include <fmt/format.h>
#include <boost/algorithm/string/replace.hpp>

#include <map>
#include <new>
#include <optional>
#include <sstream>

#include "adapters/http/signature.hpp"
#include "xa/problem.hpp"
#include "xa/wire.hpp"

namespace tmd::http {
namespace {

using workflows::Attempt;
using Steady = std::chrono::steady_clock;

constexpr std::size_t kQuotedSize = 200;
constexpr std::size_t kShortestSecret = 8;
constexpr long kKeptConnections = 256;

template <class Handle>
Handle* allocated(Handle* handle) {
  if (!handle) throw std::bad_alloc();
  return handle;
}

class Url {
 public:
  explicit Url(const std::string& text)
      : error_(curl_url_set(handle_.get(), CURLUPART_URL, text.c_str(), 0)) {}

  CURLUcode error() const { return error_; }

  std::optional<std::string> part(CURLUPart which) const {
    char* text = nullptr;
    if (curl_url_get(handle_.get(), which, &text, 0) != CURLUE_OK) return std::nullopt;
    const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
    return text;
  }

 private:
  std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> handle_{allocated(curl_url()),
                                                              curl_url_cleanup};
  CURLUcode error_;
};

// What an error page may echo, the longest first.
std::vector<std::string> secrets_in(const std::string& url, const workflows::HttpOptions& options) {
  constexpr std::size_t kShortestSecret = 4;
  const auto last_word = [](const std::string& text) { return text.substr(text.rfind(' ') + 1); };
  std::vector<std::string> secrets{options.secret, last_word(options.authorization)};
  for (const auto& [name, value] : options.headers) secrets.push_back(last_word(value));
  const std::size_t target = url.find_first_of("/?", url.find("//") + 2);
  std::istringstream rest(target == std::string::npos ? "" : url.substr(target));
  std::getline(rest, secrets.emplace_back(), '?');
  for (std::string parameter; std::getline(rest, parameter, '&');) {
    secrets.push_back(parameter.substr(parameter.find('=') + 1));
  }
  std::erase_if(secrets, [](const std::string& text) { return text.size() < kShortestSecret; });
  std::ranges::sort(secrets, std::greater(), &std::string::size);
  return secrets;
}

CURLM* new_multi() {
  [[maybe_unused]] static const CURLcode once = curl_global_init(CURL_GLOBAL_DEFAULT);
  return allocated(curl_multi_init());
}

}  // namespace

// One call, for as long as it is under way.
class Transfer {
 public:
  Transfer(CURLM* multi, std::uint64_t ticket, workflows::HttpRequest request,
           const workflows::HttpOptions& options)
      : multi_(multi), ticket_(ticket), secrets_(secrets_in(request.url, options)) {
    const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
    for (const auto& [name, value] : signed_headers(request, options.secret, now)) {
      add_header(value.empty() ? name + ';' : fmt::format("{}: {}", name, value));
    }
    add_header("Content-Type: " + request.content_type);
    add_header("Expect:");  // which would cost a round trip
    if (!options.authorization.empty()) add_header("Authorization: " + options.authorization);
    for (const auto& [name, value] : options.headers) {
      add_header(fmt::format("{}: {}", name, value));
      if (value.size() >= kShortestSecret) secrets_.push_back(value);
    }
    body_ = std::move(request.body);

    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_PROXY, "");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_QUICK_EXIT, 1L);  // or else its end would wait for a name server that hangs
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(options.timeout.count()));
    set(CURLOPT_USERAGENT, "tmd");
    set(CURLOPT_HTTPHEADER, headers_.get());
    if (request.method != "GET") {
      set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body_.size()));
      set(CURLOPT_POSTFIELDS, body_.data());
    }
    set(CURLOPT_WRITEFUNCTION, &Transfer::receive);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_PREREQFUNCTION, &Transfer::connected);
    set(CURLOPT_PREREQDATA, this);
    use_tls(options.tls);
    curl_multi_add_handle(multi_, handle());
  }

  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { curl_multi_remove_handle(multi_, handle()); }

  CURL* handle() const { return handle_.get(); }

  Caller::Answer answer(CURLcode code) {
    if (code != CURLE_OK && reply_.size() <= kMaxReplySize) {
      return {ticket_,
              {sendings_ > 0 ? Attempt::Result::Unanswered : Attempt::Result::Unreachable,
               curl_easy_strerror(code)}};
    }
    long status = 0;
    curl_off_t seconds = 0;
    curl_easy_getinfo(handle(), CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(handle(), CURLINFO_RETRY_AFTER, &seconds);
    Attempt attempt{.result = result_of(status), .status = static_cast<int>(status)};
    if (!attempt.done()) attempt.detail = fmt::format("HTTP status {}{}", status, quotation());
    attempt.retry_after = std::chrono::seconds(std::clamp<curl_off_t>(seconds, 0, 86'400));
    attempt.resent = sendings_ > 1;
    attempt.output = std::move(reply_);
    return {ticket_, std::move(attempt)};
  }

 private:
  void set(CURLoption option, auto value) {
    if (curl_easy_setopt(handle(), option, value) == CURLE_OK) return;
    throw xa::Problem(fmt::format("libcurl refuses the option {}", static_cast<int>(option)));
  }

  void add_header(const std::string& line) {
    curl_slist* first = allocated(curl_slist_append(headers_.get(), line.c_str()));
    if (!headers_) headers_.reset(first);
  }

  void use_tls(const workflows::PeerTls& tls) {
    set(CURLOPT_SSLVERSION, static_cast<long>(CURL_SSLVERSION_TLSv1_2));
    if (!tls.ca.empty()) {
      set(CURLOPT_CAINFO, tls.ca.c_str());
      set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    }
    if (tls.certificate.empty()) return;
    set(CURLOPT_SSLCERT, tls.certificate.c_str());
    set(CURLOPT_SSLKEY, tls.key.c_str());
  }

  // An error page may repeat the request's headers, or a token without its scheme.
  std::string quotation() const {
    std::string text = reply_;
    for (const std::string& secret : secrets_) boost::algorithm::replace_all(text, secret, "***");
    text.resize(std::min(text.size(), kQuotedSize));
    text.erase(text.find_last_not_of(" \r\n") + 1);
    return text.empty() ? "" : ": " + xa::printable(xa::utf8(text));
  }

  static std::size_t receive(char* bytes, std::size_t /*one*/, std::size_t size, void* self) {
    std::string& reply = static_cast<Transfer*>(self)->reply_;
    reply.append(bytes, std::min(size, kMaxReplySize + 1 - reply.size()));
    return reply.size() > kMaxReplySize ? 0 : size;
  }

  static int connected(void* self, char*, char*, int, int) {
    ++static_cast<Transfer*>(self)->sendings_;
    return CURL_PREREQFUNC_OK;
  }

  CURLM* multi_;
  std::uint64_t ticket_;
  std::vector<std::string> secrets_;
  std::string body_;
  std::string reply_;
  int sendings_ = 0;  // libcurl repeats a request if a kept connection turns out to be dead
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr,
                                                                       curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle_{allocated(curl_easy_init()),
                                                              curl_easy_cleanup};
};

Attempt::Result result_of(long status) {
  if (status >= 200 && status < 300) return Attempt::Result::Done;
  switch (status) {
    case 400:
    case 402:
    case 409:
    case 410:
    case 412:
    case 413:
    case 422: return Attempt::Result::Refused;
    case 429:
    case 502:
    case 503:
    case 504: return Attempt::Result::Busy;
    default: return Attempt::Result::Failed;
  }
}

bool is_url(std::string_view text) {
  return text.starts_with("http://") || text.starts_with("https://");
}

void check_url(const std::string& url) {
  if (!is_url(url)) throw xa::Problem("must start with https:// or http://");
  if (url.compare(url.find("//"), 3, "///") == 0) throw xa::Problem("invalid URL: it has no host");
  const Url parsed(url);
  if (parsed.error() != CURLUE_OK) {
    throw xa::Problem(fmt::format("invalid URL: {}", curl_url_strerror(parsed.error())));
  }
  if (parsed.part(CURLUPART_USER) || parsed.part(CURLUPART_PASSWORD)) {
    throw xa::Problem("a URL must not hold a user or a password", "", "Set authorization_file.");
  }
}

std::string percent_encoded(const std::string& bytes) {
  const std::unique_ptr<char, decltype(&curl_free)> text(
      allocated(curl_easy_escape(nullptr, bytes.c_str(), static_cast<int>(bytes.size()))),
      curl_free);
  return text.get();
}

std::string origin_of(const std::string& url) {
  const Url parsed(url);
  const std::optional<std::string> port = parsed.part(CURLUPART_PORT);
  return fmt::format("{}://{}{}", parsed.part(CURLUPART_SCHEME).value_or(""),
                     parsed.part(CURLUPART_HOST).value_or(""), port ? ':' + *port : "");
}

struct Caller::State {
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi{new_multi(), curl_multi_cleanup};
  std::map<CURL*, std::unique_ptr<Transfer>> transfers;
};

Caller::Caller() : state_(std::make_unique<State>()) {
  curl_multi_setopt(state_->multi.get(), CURLMOPT_MAXCONNECTS, kKeptConnections);
}

Caller::~Caller() = default;

Attempt Caller::call(workflows::HttpRequest request, const workflows::HttpOptions& options,
                     const std::stop_token& stop) {
  start(0, std::move(request), options);
  while (!stop.stop_requested()) {
    std::vector<Answer> answers = collect(options.timeout, stop);
    if (!answers.empty()) return std::move(answers.front().attempt);
  }
  state_->transfers.clear();
  return {Attempt::Result::Unanswered, "tmd is stopping"};
}

void Caller::start(std::uint64_t ticket, workflows::HttpRequest request,
                   const workflows::HttpOptions& options) {
  auto transfer =
      std::make_unique<Transfer>(state_->multi.get(), ticket, std::move(request), options);
  CURL* handle = transfer->handle();
  state_->transfers.emplace(handle, std::move(transfer));
}

std::vector<Caller::Answer> Caller::collect(xa::Duration wait, const std::stop_token& stop) {
  CURLM* multi = state_->multi.get();
  const std::stop_callback wake(stop, [multi] { curl_multi_wakeup(multi); });
  const Steady::time_point deadline = Steady::now() + wait;
  for (std::vector<Answer> answers;;) {
    int count = 0;
    curl_multi_perform(multi, &count);
    while (const CURLMsg* message = curl_multi_info_read(multi, &count)) {
      const auto ended = state_->transfers.extract(message->easy_handle);
      answers.push_back(ended.mapped()->answer(message->data.result));
    }
    const auto left = std::chrono::ceil<xa::Duration>(deadline - Steady::now());
    if (!answers.empty() || left.count() <= 0 || stop.stop_requested()) return answers;
    curl_multi_poll(multi, nullptr, 0, static_cast<int>(left.count()), nullptr);
  }
}

}  // namespace tmd::http
