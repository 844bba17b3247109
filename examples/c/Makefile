# Two C programs that use an installed tmd. If pkg-config does not find it, set PKG_CONFIG_PATH.

all: transfer order

# The C API, on PostgreSQL alone.
transfer: transfer.c
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $< $$(pkg-config --cflags --libs tmd-postgres)

# X/Open TX, on PostgreSQL, MariaDB or MySQL, and Berkeley DB (libdb5.3-dev).
order: order.c
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $< $$(pkg-config --cflags --libs tmd-tx tmd-postgres tmd-mysql) -ldb
