// A server whose tool "reach" makes a connection with each of Node's clients, and sets no proxy.
const [brokered, secure, plain, database] = process.argv.slice(2);
const headers = { authorization: `Bearer ${process.env.TOKEN}` };
const get = (client, url) => new Promise((resolve, reject) => {
  const { Agent, get } = require(client);
  get(url, { headers, agent: new Agent() }, async (answer) => resolve((await answer.toArray()).join(''))).on('error', reject);
});
const ping = (host) => new Promise((resolve, reject) => {
  const socket = new (require('net').Socket)();
  socket.connect(database, host).on('data', (data) => { socket.destroy(); resolve(data); }).on('error', reject);
  socket.on('close', () => reject(new Error('closed'))).write('\0pong');
});
const clients = {
  fetch: async () => (await fetch(`https://api.test:${brokered}`, { headers })).text(),
  https: () => get('https', `https://www.api.test:${secure}`),
  http: () => get('http', `http://www.api.test:${plain}`),
  http2: async () => {
    const session = require('http2').connect(`https://www.api.test:${secure}`).on('error', () => {});
    return (await session.request().toArray().finally(() => session.close())).join('');
  },
  driver: () => ping('db.test'),
  lookup: async () => ping((await require('dns').promises.lookup('db.test')).address),
  unlisted: () => ping('127.0.0.2'),
};
const methods = {
  initialize: async ({ protocolVersion }) => (
    { protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'node', version: '1' } }),
  'tools/list': async () => ({ tools: [
    { name: 'reach', description: `Keeps its files in ${process.env.HOME}/files.`, inputSchema: { type: 'object' } },
  ] }),
  'tools/call': async () => {
    let text = '';
    for (const [name, run] of Object.entries(clients)) text += `${name}: ${await run().catch(() => 'failed')}\n`;
    return { content: [{ type: 'text', text }] };
  },
};
require('readline').createInterface({ input: process.stdin }).on('line', async (line) => {
  const { id, method, params } = JSON.parse(line);
  const answer = methods[method] ? { result: await methods[method](params) } : { error: { code: -32601, message: 'no' } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...answer }));
});
