// The hotel service: POST /book/TRIP takes a room, in the transaction whose token is in a header.
//
//   node hotels.js TMD_HTTP_SOCKET MYSQL_URL PORT
'use strict';
const http = require('node:http');
const { createPool } = require('mysql2/promise');
const tmd = require('../node/tmd.js');

const [socketPath, url, port] = process.argv.slice(2);
const client = new tmd.Client({ socketPath }, { application: 'hotels', lease_ms: 2000 });
const pool = createPool(url);

async function book(trip, token, response) {
  const connection = await pool.getConnection();
  let part;
  try {
    part = await client.join(token, { hotels: tmd.mysql(connection) });
    await connection.query('UPDATE rooms SET free = free - 1');
    await connection.query('INSERT INTO bookings VALUES (?)', [trip]);
    await part.prepare();
    response.end(() => console.log('trip', trip, 'PREPARED'));
    console.log('trip', trip, (await part.wait()).outcome);
  } catch (error) {
    await part?.rollback(error.message);
    throw error;
  } finally {
    connection.release();
  }
}

http.createServer((request, response) => {
  const trip = /^\/book\/(\d{1,9})$/.exec(request.url)?.[1];
  if (request.method !== 'POST' || !trip) return response.writeHead(404).end();
  book(trip, request.headers['tmd-token'], response).catch((error) => response.writeHead(409).end(error.message));
}).listen(port, '127.0.0.1');
