// Sends each of Node's TCP connections to mcpcage's relay, whichever client or driver makes it. This is no barrier:
// the cage lets no other connection out.
'use strict';
const dns = require('dns');
const fs = require('fs');
const net = require('net');

const [relayPort, credentials] = RELAY;

// The cage has no resolver. A name gets an address that stands for it, as it does in a cage on Linux.
const names = new Map();
const aliases = new Map();
function addressOf(name) {
  if (net.isIP(name)) return name;
  if (name === 'localhost') return '127.0.0.1';
  if (!aliases.has(name)) {
    const n = (aliases.size % 65000) + 1;
    aliases.set(name, `127.77.${n >> 8}.${n & 255}`);
    names.set(aliases.get(name), name);
  }
  return aliases.get(name);
}

function find(name, options) {
  const address = addressOf(name || 'localhost');
  const found = { address, family: net.isIP(address) };
  return options && options.all ? [found] : found;
}

dns.promises.lookup = async (name, options) => find(name, options);
dns.lookup = (name, options, done = options) => {
  const found = find(name, options);
  process.nextTick(done, null, ...(Array.isArray(found) ? [found] : [found.address, found.family]));
  return {};
};
dns.lookup[require('util').promisify.custom] = dns.promises.lookup;

const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...args) {
  const given = Array.isArray(args[0]) ? args[0] : args; // net.connect passes its arguments as one
  const listener = given.find((arg) => typeof arg === 'function');
  let options = given[0];
  if (typeof options !== 'object' || options === null) {
    options = { port: options, host: typeof given[1] === 'string' ? given[1] : undefined };
  }
  const port = Number(options.port);
  const host = names.get(options.host) || options.host || 'localhost';
  const isRelay = port === relayPort && (host === '127.0.0.1' || host === 'localhost');
  if (options.path || !(port > 0 && port < 65536) || isRelay || !/^[\w.:%-]+$/.test(host)) {
    return connect.apply(this, args);
  }

  // The request goes straight to the descriptor, before TLS or the program's first write. It gets no answer.
  const target = `${net.isIPv6(host) ? `[${host}]` : host}:${port}`;
  const request = `CONNECT ${target} HTTP/1.1\r\nHost: ${target}\r\n` +
    `Proxy-Authorization: Basic ${credentials}\r\nMcpcage-Silent: 1\r\n\r\n`;
  const introduce = () => {
    try {
      fs.writeSync(this._handle.fd, request);
    } catch (error) {
      this.destroy(error);
    }
  };
  this.prependOnceListener('connect', introduce);
  this.once('close', () => this.removeListener('connect', introduce)); // a socket may be used again
  const toRelay = { ...options, host: '127.0.0.1', port: relayPort, family: 4, localAddress: undefined, localPort: undefined };
  return listener ? connect.call(this, toRelay, listener) : connect.call(this, toRelay);
};
