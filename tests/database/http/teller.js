// Makes one transfer with the Node.js client, and prints the id and each thing that it is told.
//
//   teller.js HTTP_PORT ORDERS_URL STOCK_URL LAST_STATEMENT [TOKEN]
//
// The variable TELLER may hold JSON: the client's `options`, a statement to run `first`, one to run on
// `stock` last, the `end`, and the `patience` for it. With `clock`, the work seems to take that long.
// With `pool`, `stock` is a pool.
'use strict';
const { createConnection, createPool } = require('mysql2/promise');
const pg = require('pg');
const tmd = require('../../../examples/node/tmd.js');

const [port, ordersUrl, stockUrl, last, token] = process.argv.slice(2);
const { options, first, stock: lastOnStock, clock, patience, pool, end = 'commit' } = JSON.parse(process.env.TELLER ?? '{}');

async function transfer(orders, stock) {
  const client = new tmd.Client({ host: '127.0.0.1', port }, { patience_ms: 60000, ...options });
  if (first) await orders.query(first);
  const drivers = { orders: tmd.postgres(orders), stock: tmd.mysql(stock) };
  const tx = await (token ? client.join(token, drivers) : client.begin(drivers));
  console.log(tx.id);
  for (const [database, amount] of [[orders, -10], [stock, 10]]) {
    await database.query(`UPDATE accounts SET balance = balance + ${amount} WHERE id = 1`);
    await database.query(`INSERT INTO ledger VALUES ('${tx.id}', ${amount})`);
  }
  await orders.query(last).catch(() => {});
  if (lastOnStock) await stock.query(lastOnStock);
  if (clock !== undefined) performance.now = () => tx.heardAt + clock;
  client.options.patience_ms = patience ?? client.options.patience_ms;
  if (!token) return tx[end]();
  await tx.prepare();
  console.log('PREPARED');
  return tx.wait();
}

(async () => {
  const orders = new pg.Client(ordersUrl).on('error', () => {});
  await orders.connect();
  const { outcome, pending, message } = await transfer(orders, await (pool ? createPool : createConnection)(stockUrl)).catch((error) => error);
  if (outcome === 'COMMITTED') console.log(pending.length, 'pending');
  console.log(outcome ?? message);
  process.exit();
})();
