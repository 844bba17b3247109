// tests/chaos/mail.hpp: the outbox as a workload. Each database has a route to each kind of
// destination, and its messages take effect in the other database.
//
// Publishers commit out of id order, roll back, and use global transactions. Each message has a row
// in the table "published", from its own transaction, so that table is what the audit goes by.
#pragma once

#include "tests/chaos/workload.hpp"

namespace tmd::test {

// At least so many to each kind of destination.
Workload::Maker mail(int messages, Span span);

}  // namespace tmd::test
