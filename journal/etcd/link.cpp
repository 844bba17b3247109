#include "journal/etcd/link.hpp"

#include <fmt/format.h>
#include <grpc/byte_buffer_reader.h>
#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <grpc/support/log.h>

// The newer releases that have this header log through Abseil, and only what is grave.
#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#define TMD_GRPC_LOGS_LITTLE
#endif

#include <array>
#include <fstream>
#include <iterator>
#include <mutex>
#include <span>
#include <vector>

namespace tmd::etcd {
namespace {

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

// Whatever gRPC would log also comes back with the call.
grpc_completion_queue* new_queue() {
  static std::once_flag started;
  std::call_once(started, [] {
#ifndef TMD_GRPC_LOGS_LITTLE
    gpr_set_log_function([](gpr_log_func_args*) {});
#endif
    grpc_init();
  });
  return grpc_completion_queue_create_for_pluck(nullptr);
}

// Of a literal.
grpc_slice borrowed(std::string_view text) {
  return grpc_slice_from_static_buffer(text.data(), text.size());
}

std::string consumed(grpc_slice slice) {
  std::string text(GRPC_SLICE_START_PTR(slice), GRPC_SLICE_END_PTR(slice));
  grpc_slice_unref(slice);
  return text;
}

std::string contents_of(grpc_byte_buffer* buffer) {
  grpc_byte_buffer_reader reader;
  if (buffer == nullptr || grpc_byte_buffer_reader_init(&reader, buffer) == 0) return {};
  std::string text = consumed(grpc_byte_buffer_reader_readall(&reader));
  grpc_byte_buffer_reader_destroy(&reader);
  return text;
}

// gRPC may still hold a request after its call has timed out, so it gets a copy.
Owned<grpc_byte_buffer> buffer_of(std::string_view text) {
  grpc_slice slice = grpc_slice_from_copied_buffer(text.data(), text.size());
  Owned<grpc_byte_buffer> buffer(grpc_raw_byte_buffer_create(&slice, 1), grpc_byte_buffer_destroy);
  grpc_slice_unref(slice);
  return buffer;
}

// One that cannot be read is empty, and then no handshake succeeds.
std::string pem_in(const std::string& file) {
  std::ifstream stream(file);
  return {std::istreambuf_iterator<char>(stream), {}};
}

grpc_channel_credentials* secure_credentials(const Options& options) {
  const std::string ca = pem_in(options.ca);
  const std::string key = pem_in(options.key);
  const std::string certificate = pem_in(options.certificate);
  grpc_ssl_pem_key_cert_pair own{key.c_str(), certificate.c_str()};
  return grpc_ssl_credentials_create(options.ca.empty() ? nullptr : ca.c_str(),
                                     options.certificate.empty() ? nullptr : &own, nullptr,
                                     nullptr);
}

grpc_arg setting(const char* name, int value) {
  return {GRPC_ARG_INTEGER, const_cast<char*>(name), {.integer = value}};
}

grpc_channel* new_channel(const Options& options, const std::string& endpoint) {
  const bool secure = endpoint.starts_with(kSecureScheme);
  const Owned<grpc_channel_credentials> credentials(
      secure ? secure_credentials(options) : grpc_insecure_credentials_create(),
      grpc_channel_credentials_release);
  std::array settings{setting(GRPC_ARG_ENABLE_HTTP_PROXY, 0),
                      setting(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1),
                      setting(GRPC_ARG_ENABLE_RETRIES, 0),
                      setting(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1),  // a connection of its own
                      setting(GRPC_ARG_HTTP2_BDP_PROBE, 0),            // no ping with each call
                      setting(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, -1)};
  const grpc_channel_args arguments{settings.size(), settings.data()};
  const std::string place = endpoint.substr((secure ? kSecureScheme : kPlainScheme).size());
  return grpc_channel_create(("dns:///" + place).c_str(), credentials.get(), &arguments);
}

// Sends all that there is to send, and waits for the end of the call.
Answer carry_out(grpc_call* call, grpc_completion_queue* queue, std::span<grpc_metadata> headers,
                 grpc_byte_buffer* request) {
  grpc_metadata_array first{};
  grpc_metadata_array last{};
  grpc_byte_buffer* reply = nullptr;
  grpc_status_code status = GRPC_STATUS_INTERNAL;
  grpc_slice complaint = grpc_empty_slice();
  const std::array<grpc_op, 6> steps{
      {{.op = GRPC_OP_SEND_INITIAL_METADATA,
        .data = {.send_initial_metadata = {headers.size(), headers.data()}}},
       {.op = GRPC_OP_SEND_MESSAGE, .data = {.send_message = {request}}},
       {.op = GRPC_OP_SEND_CLOSE_FROM_CLIENT},
       {.op = GRPC_OP_RECV_INITIAL_METADATA, .data = {.recv_initial_metadata = {&first}}},
       {.op = GRPC_OP_RECV_MESSAGE, .data = {.recv_message = {&reply}}},
       {.op = GRPC_OP_RECV_STATUS_ON_CLIENT,
        .data = {.recv_status_on_client = {&last, &status, &complaint}}}}};
  if (grpc_call_start_batch(call, steps.data(), steps.size(), call, nullptr) == GRPC_CALL_OK) {
    grpc_completion_queue_pluck(queue, call, gpr_inf_future(GPR_CLOCK_MONOTONIC), nullptr);
  }
  grpc_metadata_array_destroy(&first);
  grpc_metadata_array_destroy(&last);
  const Owned<grpc_byte_buffer> owned(reply, grpc_byte_buffer_destroy);
  Answer answer{static_cast<Code>(status), consumed(complaint), contents_of(reply)};
  if (answer.code == Code::Ok && reply == nullptr) return {Code::Unavailable, "no answer"};
  return answer;
}

}  // namespace

void Link::Release::operator()(grpc_channel* channel) const { grpc_channel_destroy(channel); }

void Link::Release::operator()(grpc_completion_queue* queue) const {
  grpc_completion_queue_destroy(queue);
}

Link::Link(const Options& options, std::string endpoint)
    : options_(options), endpoint_(std::move(endpoint)), queue_(new_queue()) {}

Answer Link::call(std::string_view method, std::string_view request, const std::string& token,
                  xa::Duration timeout) {
  if (!channel_) channel_.reset(new_channel(options_, endpoint_));

  // With "hasleader", a member that is cut off from the others refuses at once.
  std::vector<grpc_metadata> headers{{borrowed("hasleader"), borrowed("true")}};
  const grpc_slice login = grpc_slice_from_copied_string(token.c_str());
  if (!token.empty()) headers.push_back({borrowed("token"), login});
  const grpc_slice path =
      grpc_slice_from_copied_string(fmt::format("/etcdserverpb.{}", method).c_str());
  const gpr_timespec deadline = gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                                             gpr_time_from_millis(timeout.count(), GPR_TIMESPAN));
  const Owned<grpc_call> call(
      grpc_channel_create_call(channel_.get(), nullptr, GRPC_PROPAGATE_DEFAULTS, queue_.get(), path,
                               nullptr, deadline, nullptr),
      grpc_call_unref);
  Answer answer = carry_out(call.get(), queue_.get(), headers, buffer_of(request).get());
  grpc_slice_unref(path);
  grpc_slice_unref(login);

  // A silent connection may lead nowhere any more, and a failed channel would back off for long.
  if (answer.code == Code::DeadlineExceeded ||
      grpc_channel_check_connectivity_state(channel_.get(), 0) != GRPC_CHANNEL_READY) {
    channel_.reset();
  }
  return answer;
}

}  // namespace tmd::etcd
