// onFetcher calls `patch` for each copy of pacote, the library with which npm reads a registry, as it is loaded.
// It gets the class that fetches a package, and a function that loads the libraries beside it.
function onFetcher(patch) {
  const modules = require("module");
  const load = modules._load;
  const seen = new WeakSet();
  modules._load = function (name, parent, ...rest) {
    const loaded = load.call(this, name, parent, ...rest);
    const Fetcher = name === "pacote" && loaded.RegistryFetcher;
    if (Fetcher && !seen.has(Fetcher)) {
      seen.add(Fetcher);
      patch(Fetcher, modules.createRequire(modules._resolveFilename(name, parent)));
    }
    return loaded;
  };
}

// onPicked reports each version that npm picks, with its fetcher, even if the registry's answer came from npm's cache.
function onPicked(report) {
  onFetcher(({ prototype }) => {
    const manifest = prototype.manifest;
    prototype.manifest = async function (...args) {
      const found = await manifest.apply(this, args);
      report(found, this);
      return found;
    };
  });
}

// watch ends this process once requests have been open for some seconds with no byte of any answer arriving: `first`
// seconds before the first answer, and `later` after it. Time with no open request, as for unpacking, doesn't count.
//
// A host that fails to connect through all of npm's retries, or never answers, is written after `downMark`. Requests to
// it, and to the hosts in `down`, then fail at once, so npm goes on only with what its cache has.
function watch(first, later, message, downMark, down) {
  const say = line => require("fs").writeSync(2, `\n${line}\n`);
  const answered = new Set();
  const failingSince = new Map();
  const markDown = host => {
    if (down.includes(host)) return;
    down.push(host);
    say(`${downMark} ${host}`);
  };
  const noteFailure = (host, error) => {
    if (!["connect", "getaddrinfo"].includes((error.errors?.[0] ?? error).syscall) || answered.has(host)) return;
    if (!failingSince.has(host)) failingSince.set(host, Date.now());
    if (Date.now() - failingSince.get(host) >= 4000) markDown(host);
  };
  const received = new Map(); // by open request
  let limit = first;
  let quiet = 0;
  const progress = () => {
    limit = later;
    quiet = 0;
  };
  for (const protocol of [require("http"), require("https")]) {
    const send = protocol.request;
    protocol.request = (...args) => {
      const request = send(...args);
      const host = request.getHeader("host");
      if (down.includes(host)) {
        const error = Object.assign(new Error("it was unreachable a moment ago"), { code: "ENETUNREACH" });
        process.nextTick(() => request.emit("error", error));
        return request.on("error", () => {});
      }
      request.once("response", () => answered.add(host));
      request.once(require("events").errorMonitor, error => noteFailure(host, error));
      received.set(request, 0);
      request.once("close", () => received.delete(request));
      return request.once("response", progress);
    };
  }
  setInterval(() => {
    let waits = false;
    for (const [request, before] of received) {
      const now = request.res && request.socket ? request.socket.bytesRead : 0;
      received.set(request, now);
      if (now > before) progress();
      waits = waits || !(request.res && request.res.complete);
    }
    if (waits && quiet++ >= limit) {
      for (const request of received.keys()) {
        if (!answered.has(request.getHeader("host"))) markDown(request.getHeader("host"));
      }
      say(message);
      process.kill(process.pid, "SIGKILL");
    }
  }, 1000).unref();
}
