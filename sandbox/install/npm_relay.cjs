// relay sends npm's requests for dependencies by URL to mcpcage, at `port` on loopback, with none of npm's headers.
//
// npm names what it wants in a header. It also calls a registry's own tarball "remote" when it looks inside one, so a
// request that has a hash and goes to one of the `registries`, or to a host that npm has used as one, is left alone.
function relay(port, secret, registries) {
  const http = require("http");
  const plain = http.request;
  const relayed = new Set();
  for (const protocol of [http, require("https")]) {
    const send = protocol.request;
    protocol.request = (...args) => {
      const options = args[0] ?? {};
      const header = name => String(options.headers?.[name] ?? "");
      const kind = header("pacote-pkg-id").split(":")[0];
      if (kind === "registry") registries.push(options.host);
      if (kind === "" || kind === "registry") return send(...args);

      // Through a redirect, the header keeps the first address.
      const url = /^remote:(?:@?[^@:]+@)?(https?:.*)$/is.exec(header("pacote-pkg-id"))?.[1] ?? "";
      const integrity = header("pacote-integrity");
      if (url && integrity && registries.includes(new URL(url).host) && !relayed.has(url)) return send(...args);
      relayed.add(url);
      if (!port) throw new Error("mcpcage can't listen on loopback, which it needs for a dependency by URL");
      const query = new URLSearchParams({ kind, url, integrity });
      return plain({ host: "127.0.0.1", port, path: `/${secret}?${query}`, agent: false });
    };
  }
}
