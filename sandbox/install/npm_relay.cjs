// relay lets npm reach its registries, and sends every other request to mcpcage, at `port` on loopback, with none of
// npm's headers. npm is started with the flag `unguarded`, which keeps it offline unless this code has run.
//
// npm names what it wants in a header. It also calls a registry's own tarball "remote" when it looks inside one, so a
// request that has a hash is left alone if it goes to a registry, or to where a registry says that its tarballs are.
// An origin includes the scheme, since npm would send a host's login over plain http too.
function relay(port, secret, registries, unguarded) {
  const originOf = address => {
    try {
      return new URL(address).origin;
    } catch {
      return "null";
    }
  };
  const trusted = new Set(registries.map(originOf));
  const isTrusted = address => originOf(address) !== "null" && trusted.has(originOf(address));
  onPicked(found => trusted.add(originOf(found?.dist?.tarball)));

  const http = require("http");
  const plain = http.request;
  const relayed = new Set();
  let isInUse = false;
  for (const [scheme, protocol] of [["http", http], ["https", require("https")]]) {
    const send = protocol.request;
    protocol.request = (...args) => {
      isInUse = true;
      const options = args[0] ?? {};
      const header = name => String(options.headers?.[name] ?? "");
      const kind = header("pacote-pkg-id").split(":")[0];
      if (kind === "registry") {
        trusted.add(originOf(`${scheme}://${options.host}`));
        return send(...args);
      }

      // Through a redirect, the header keeps the first address.
      const url = /^remote:(?:@?[^@:]+@)?(https?:.*)$/is.exec(header("pacote-pkg-id"))?.[1] ?? "";
      const integrity = header("pacote-integrity");
      if (integrity && isTrusted(url) && !relayed.has(url)) return send(...args);
      relayed.add(url);
      if (!port) throw new Error("mcpcage can't listen on loopback, which it needs for a dependency by URL");
      const path = `/${secret}?${new URLSearchParams({ kind, url, integrity })}`;
      return plain({ host: "127.0.0.1", port, path, agent: false }, args.find(arg => typeof arg === "function"));
    };
  }

  // An npm that downloads by other means would pass none of the checks above.
  const socket = require("net").Socket.prototype;
  const connect = socket.connect;
  socket.connect = function (...args) {
    if (!isInUse) throw new Error("MCPCAGE_UNCHECKED");
    return connect.apply(this, args);
  };
  process.argv = process.argv.filter(arg => arg !== unguarded);
}
