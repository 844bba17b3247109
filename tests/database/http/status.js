// Asks for the daemon's status over TLS: status.js PORT CA CERTIFICATE KEY
'use strict';
const { readFileSync } = require('node:fs');
const tmd = require('../../../examples/node/tmd.js');

const [ca, cert, key] = process.argv.slice(3).map((file) => readFileSync(file));
new tmd.Client({ host: '127.0.0.1', port: process.argv[2], ca, cert, key }, { patience_ms: 1 })
  .post('status', {})
  .then(({ resources }) => console.log(...resources.map(({ name }) => name)))
  .catch(({ status, message }) => console.log(status, message));
