// Makes transfers from Node.js, as an outsider of bench/runner.hpp: contender.js WAY HTTP_SOCKET
'use strict';
const { randomUUID } = require('node:crypto');
const { createInterface } = require('node:readline');
const { createConnection } = require('mysql2/promise');
const pg = require('pg');
const tmd = require('../../examples/node/tmd.js');

const [way, socketPath] = process.argv.slice(2);
const client = new tmd.Client({ socketPath });

// Each starts a transaction, and gives the function that commits it.
const ways = {
  async tmd({ orders, stock }) {
    const tx = await client.begin({ orders: tmd.postgres(orders), stock: tmd.mysql(stock) });
    return () => tx.commit();
  },
  async 'by hand'({ orders, stock }) {
    const xid = `'${randomUUID()}'`;
    await Promise.all([orders.query('BEGIN'), stock.query(`XA START ${xid}`)]);
    return async () => {
      await Promise.all([orders.query(`PREPARE TRANSACTION ${xid}`),
        stock.query(`XA END ${xid}`).then(() => stock.query(`XA PREPARE ${xid}`))]);
      await Promise.all([orders.query(`COMMIT PREPARED ${xid}`), stock.query(`XA COMMIT ${xid}`)]);
    };
  },
};

async function openDesk() {
  const orders = new pg.Client(process.env.ORDERS_URL);
  await orders.connect();
  return { orders, stock: await createConnection(process.env.STOCK_URL) };
}

async function work(desk, rows, from, until) {
  const times = [];
  for (;;) {
    const row = 1 + Math.floor(Math.random() * rows);
    const commit = await ways[way](desk);
    await desk.orders.query(`UPDATE accounts SET balance = balance - 1 WHERE id = ${row}`);
    await desk.stock.query(`UPDATE accounts SET balance = balance + 1 WHERE id = ${row}`);
    const start = performance.now();
    await commit();
    const end = performance.now();
    if (end > until) return times;
    if (end > from) times.push(end - start);
  }
}

(async () => {
  const desks = [];
  for await (const line of createInterface({ input: process.stdin })) {
    const [clients, rows, warmUp, length] = line.split(' ').map(Number);
    while (desks.length < clients) desks.push(await openDesk());
    const from = performance.now() + warmUp;
    const times = await Promise.all(desks.slice(0, clients).map((desk) => work(desk, rows, from, from + length)));
    console.log(times.flat().join(' '));
  }
  process.exit();
})();
