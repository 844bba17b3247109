// A client of tmd's HTTP API. It runs the statements that the daemon names and sends back what they
// gave, so it decides nothing. docs/http.md shows how to use it.
'use strict';
const { randomUUID } = require('node:crypto');
const { setImmediate: flushed, setTimeout: sleep } = require('node:timers/promises');

const AS_TEXT = { getTypeParser: () => String };

// After a longer silence the daemon may be gone, and a head start would leave locks until it is back.
const HEAD_START_MS = 100;

// Of a branch that the daemon is still to finish.
const OUTSTANDING = ['OPEN', 'PENDING', 'RETURNED'];

// A pool would spread the transaction's statements over its connections.
const single = (connection, driver) => {
  if (connection.getConnection || 'idleCount' in connection) throw new TypeError('enlist one connection, not a pool');
  return driver;
};

// A pg.Client. It takes a task's statements in one round trip.
const postgres = (client) => single(client, {
  close: () => client.end(),
  // Just after an error, the status is still the one from before it.
  async inTransaction() {
    const seemsTo = () => ['T', 'E'].includes(client.getTransactionStatus());
    return seemsTo() && client.query(';').then(seemsTo, () => false);
  },
  run: ({ statements }) =>
    client.query({ text: statements.join(';'), rowMode: 'array', types: AS_TEXT }).then(
      (results) => [results].flat().slice(-statements.length).map(({ command, rows }) => ({ tag: command, rows })),
      ({ severity, code, message }) => [{ error: { sqlstate: severity && code, message } }]),
});

// A connection of mysql2/promise.
const mysql = (connection) => single(connection, {
  close: () => connection.destroy(),
  async run({ statements, stop_at_error }) {
    const results = [];
    for (const sql of statements) {
      results.push(await connection.query({ sql, rowsAsArray: true }).then(
        ([rows]) => ({ rows: Array.isArray(rows) ? rows : [] }),
        ({ sqlState, errno, message }) => ({ error: { sqlstate: sqlState, code: sqlState ? errno : 0, message } })));
      if (stop_at_error && results.at(-1).error) break;
    }
    return results;
  },
});

const succeeded = ({ proof }, { results }) => results.every(({ error }) => !error) && (!proof || `${results.at(-1).rows[0]?.[0]}` === proof);

const failure = (message, facts) => Object.assign(new Error(message), facts);

class Client {
  // An address is {socketPath}, {host, port}, or that with {ca, cert, key}. A group has several.
  constructor(addresses, options = {}) {
    this.addresses = [addresses].flat();
    this.http = require(this.addresses[0].ca ? 'node:https' : 'node:http');
    this.agent = new this.http.Agent({ keepAlive: true });
    this.options = { lease_ms: 10000, patience_ms: 10000, ...options };
  }

  // `drivers` maps names of resources to postgres(...) or mysql(...).
  begin(drivers, fields) { return new Transaction(this, drivers).open('begin', fields); }
  join(token, drivers) { return new Transaction(this, drivers).open('join', { token }); }

  // A request may be repeated, so it is, for as long as the daemon is away or busy. Silence is no
  // failure while the lease of its transaction is being renewed.
  async post(method, message, transaction) {
    for (let giveUp; ; await sleep(50)) {
      const [address] = this.addresses;
      const renewals = transaction?.renewals;
      const [status, body] = await this.exchange(address, method, JSON.stringify(message))
        .then(([code, text]) => [code, JSON.parse(text)])
        .catch((error) => [503, { error: error.message, silent: error.silent }]);
      if (status === 200) return body;
      if (body.silent && renewals !== transaction?.renewals) {
        giveUp = undefined;
        continue;
      }
      if (status === 503 && address === this.addresses[0]) this.addresses.push(this.addresses.shift());
      giveUp ??= Date.now() + this.options.patience_ms;
      if (![429, 503].includes(status) || Date.now() > giveUp) throw failure(body.error, { status });
    }
  }

  // Raw headers and plain events save a fifth of a request's time in Node.
  exchange(address, method, body) {
    const headers = ['Host', address.ca ? address.host : 'localhost', 'Content-Type', 'application/json', 'Content-Length', Buffer.byteLength(body)];
    return new Promise((resolve, reject) => {
      const options = { method: 'POST', path: `/v1/${method}`, headers, agent: this.agent, timeout: this.options.lease_ms, ...address };
      const request = this.http.request(options, (response) => {
        const chunks = [];
        response.on('data', (chunk) => chunks.push(chunk)).on('error', reject)
          .on('end', () => resolve([response.statusCode, Buffer.concat(chunks).toString()]));
      });
      request.on('timeout', () => request.destroy(failure('tmd did not answer', { silent: true })));
      request.on('error', reject).end(body);
    });
  }
}

class Transaction {
  constructor(client, drivers) {
    Object.assign(this, { client, key: randomUUID(), renewals: 0, running: [], drivers: Object.values(drivers) });
    this.enlist = Object.entries(drivers).map(([resource, { read_only, isolation }]) => ({ resource, read_only, isolation }));
  }

  // commit() throws unless it succeeds, and prepare() only if the transaction cannot commit. The
  // error has the fields of an Ending.
  async commit(fields) {
    return this.expect('COMMITTED', await (this.state === 'OPEN' ? this.call('commit', { ...fields, head_start: this.startAhead() }) : this.last)).ending;
  }

  async prepare() {
    const step = await this.call('prepare');
    if (step.ending?.outcome === 'ROLLED_BACK') throw this.failure(step);
    this.call('wait');
  }

  // These two give the Ending. The connections are then the application's again.
  async wait() { return (await this.last).ending; }
  async rollback(reason) { return (await (this.state === 'OPEN' ? this.call('rollback', { reason }) : this.last)).ending; }

  startAhead() {
    if (performance.now() - this.heardAt < HEAD_START_MS) this.running = this.headStart.map((task) => this.drivers[task.connection].run(task));
    return this.running.length > 0;
  }

  async open(method, fields) {
    const { options } = this.client;
    for (const [number, { resource }] of this.enlist.entries()) {
      if (await this.drivers[number].inTransaction?.()) throw failure(`cannot enlist "${resource}": the connection is already in a transaction`, { resource });
    }
    this.token = this.expect('OPEN', await this.call(method, { enlist: this.enlist, options, ...fields })).token;
    return this;
  }

  expect(wanted, step) {
    if (wanted === (step.ending?.outcome ?? step.state)) return step;
    throw this.failure(step);
  }

  failure({ refusal, ending }) { return failure(refusal || ending.reason, { id: this.id, ...ending }); }

  call(method, fields) {
    if (this.state === 'ENDED') return this.last;
    this.state = 'RUN';
    this.mayCommit ||= method === 'commit' || method === 'prepare';
    return (this.last = this.follow(method, fields).catch((error) => this.lose(error)));
  }

  async follow(method, fields) {
    const { client, key } = this;
    for (;;) {
      const step = await client.post(method, { key, id: this.id, step: this.step, ...fields }, this);
      this.lease ??= setInterval(() => this.renew(), client.options.lease_ms / 3).unref();
      Object.assign(this, { id: step.id, step: step.step, state: step.state, headStart: step.head_start, heardAt: performance.now() });
      for (const number of step.close) this.drivers[number].close();
      if (step.ending || step.refusal) clearInterval(this.lease);
      if (step.state !== 'RUN') return step;
      const tasks = await Promise.all(step.tasks.map((task) => this.run(task, step.timeout_ms)));
      if (step.foreseen && step.tasks.every((task, n) => succeeded(task, tasks[n]))) return this.endEarly(step, tasks);
      [method, fields] = ['results', { tasks }];
    }
  }

  // The daemon still gets the results, but its answer is known.
  async endEarly({ id, step, foreseen }, tasks) {
    clearInterval(this.lease);
    this.state = 'ENDED';
    this.client.post('results', { key: this.key, id, step, tasks }).catch(() => {});
    return flushed({ ending: foreseen });
  }

  renew() {
    this.client.post('renew', { key: this.key }).then(
      () => ++this.renewals,
      ({ status }) => status === 410 && clearInterval(this.lease));
  }

  run(task, timeout) {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, timeout, { results: [{ error: { message: 'it did not answer in time' } }] });
      (this.running.shift() ?? this.drivers[task.connection].run(task)).then((results) => resolve({ results })).finally(() => clearTimeout(timer));
    });
  }

  // Without the lease, the daemon finishes the branches. Closing their connections lets it.
  async lose(error) {
    if (!this.id) throw error;
    clearInterval(this.lease);
    this.state = 'ENDED';
    for (const driver of this.drivers) driver.close();
    this.client.post('leave', { key: this.key }).catch(() => {});
    const known = this.mayCommit ? await this.inquire() : { outcome: 'ROLLED_BACK' };
    return { ending: { outcome: 'UNKNOWN', reason: error.message, pending: [], damaged: [], ...known } };
  }

  // Asks until there is an outcome and a commit is visible, or patience ends.
  async inquire() {
    let known;
    for (const giveUp = Date.now() + this.client.options.patience_ms; Date.now() < giveUp; await sleep(50)) {
      const { outcome, reason, branches } = await this.client.post('outcome', { id: this.id }).catch(() => ({}));
      if (!['COMMITTED', 'ROLLED_BACK', 'MIXED'].includes(outcome)) continue;
      const having = (...states) => branches.filter((branch) => !branch.read_only && states.includes(branch.state)).map((branch) => branch.resource);
      known = { outcome, reason, pending: outcome === 'COMMITTED' ? having(...OUTSTANDING, 'UNVERIFIED') : [], damaged: having('DAMAGED') };
      if (outcome !== 'COMMITTED' || having(...OUTSTANDING).length === 0) break;
    }
    return known;
  }
}

module.exports = { Client, postgres, mysql };
