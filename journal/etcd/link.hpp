// journal/etcd/link.hpp: calls to one member of etcd. It uses gRPC's C interface, which needs no
// generated stubs and compiles in no time.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "journal/etcd/options.hpp"
#include "xa/time.hpp"

struct grpc_channel;
struct grpc_completion_queue;

namespace tmd::etcd {

// gRPC's, as far as they matter here.
enum class Code {
  Ok = 0,
  Cancelled = 1,
  Unknown = 2,
  InvalidArgument = 3,
  DeadlineExceeded = 4,
  NotFound = 5,
  OutOfRange = 11,
  Internal = 13,
  Unavailable = 14,  // also if the member was not reached
  Unauthenticated = 16,
};

struct Answer {
  Code code = Code::Unavailable;
  std::string complaint;
  std::string message;
};

// Blocking, and used by one thread at a time. It connects when needed.
class Link {
 public:
  Link(const Options& options, std::string endpoint);

  // `method` is like "KV/Txn". A stream gets the one request, and gives one answer.
  Answer call(std::string_view method, std::string_view request, const std::string& token,
              xa::Duration timeout);

 private:
  struct Release {
    void operator()(grpc_channel* channel) const;
    void operator()(grpc_completion_queue* queue) const;
  };

  const Options& options_;
  std::string endpoint_;
  std::unique_ptr<grpc_completion_queue, Release> queue_;
  std::unique_ptr<grpc_channel, Release> channel_;
};

}  // namespace tmd::etcd
