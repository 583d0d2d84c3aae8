// Uses sockets as real programs do. The argument is the port of an HTTPS server at api.test.
const assert = require("assert"), dns = require("dns/promises"), http = require("http"), os = require("os");
const execFile = require("util").promisify(require("child_process").execFile);

(async () => {
  assert.equal(await (await fetch(`https://api.test:${process.argv[2]}`)).text(), "hello");
  const { address } = await dns.lookup("api.test");
  assert.deepEqual(await dns.resolve4("api.test"), [address]); // through c-ares
  assert.equal(os.networkInterfaces().lo[0].cidr, "127.0.0.1/8");

  const server = http.createServer((request, response) => response.end(request.socket.remoteAddress));
  await new Promise((listening) => server.listen(0, listening));
  const { stdout } = await execFile("curl", ["-sS", `http://127.0.0.1:${server.address().port}`]);
  assert.match(stdout, /127\.0\.0\.1$/);
  server.close();
  console.log("node works");
})();
