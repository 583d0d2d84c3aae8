// confine has npm find nothing outside its project, its cache and its own code, once it works on a tree of packages.
// A package can name a path in many ways: as a dependency, a workspace, or a link, a place or a tarball in a lock file
// of its own. All of them end in the module fs, so the check is there. A refused path is missing, with `mark` as the
// reason.
function confine(mark) {
  const fs = require("fs");
  const path = require("path");
  const inside = []; // empty until npm is confined
  const above = new Set();
  const plain = name => {
    const whole = path.toNamespacedPath(path.resolve(name)).replace(/(?<=.)\\$/, "");
    return path.sep === "\\" ? whole.toLowerCase() : whole;
  };
  const isInside = name => inside.some(top => (plain(name) + path.sep).startsWith(top + path.sep));

  // npm resolves links by itself, one folder at a time.
  const allow = (top, linksLeft = 40) => {
    inside.push(plain(top));
    for (let at = path.resolve(top); !above.has(plain(at)) || at !== path.dirname(at); at = path.dirname(at)) {
      above.add(plain(at));
      try {
        const target = path.resolve(path.dirname(at), fs.readlinkSync(at), path.relative(at, top));
        if (linksLeft > 0 && !inside.includes(plain(target))) allow(target, linksLeft - 1);
      } catch {} // it is no link
    }
  };
  const start = (tree, code) => {
    [tree.path, tree.cache, code].forEach(top => allow(top));
    // mcpcage wrote this file, with the tarballs that it has downloaded.
    const lock = path.join(tree.path, "package-lock.json");
    const { packages = {} } = fs.existsSync(lock) ? JSON.parse(fs.readFileSync(lock, "utf8")) : {};
    for (const { resolved } of Object.values(packages)) {
      if (resolved?.startsWith("file:")) allow(path.resolve(tree.path, resolved.slice("file:".length)));
    }
  };

  const textOf = arg => (arg instanceof URL ? require("url").fileURLToPath(arg) : String(arg));
  const isPath = arg => typeof arg === "string" || arg instanceof Uint8Array || arg instanceof URL;
  const mayCall = (call, args) => {
    const names = args.slice(0, /^(rename|link|symlink|copyFile|cp)$/.test(call) ? 2 : 1).filter(isPath).map(textOf);
    if (inside.length === 0) {
      // An npm that works on its tree by other means would never be confined.
      if (!names.some(name => path.basename(name) === "package-lock.json")) return true;
      fs.writeSync(2, "\nMCPCAGE_UNCHECKED\n");
      process.exit(1);
    }
    if (call === "symlink") names[0] = path.resolve(path.dirname(names[1]), names[0]);
    const staysOutside = /^(l?stat|readlink|realpath|mkdir)$/.test(call);
    return names.every(name => isInside(name) || (staysOutside && above.has(plain(name))));
  };

  // Node loads code with these two calls, and npm the user's certificates. Nothing of a package's is read that way.
  let isExempt = false;
  const exempt = work => {
    const was = isExempt;
    isExempt = true;
    try {
      return work();
    } finally {
      isExempt = was;
    }
  };
  const guard = (owner, key, name = key) => {
    owner[key] = new Proxy(owner[key], {
      apply(original, self, args) {
        if (name === "readFileSync" || name === "realpathSync") return exempt(() => original.apply(self, args));
        if (isExempt || mayCall(name.replace(/Sync$/, ""), args)) return original.apply(self, args);
        const error = Object.assign(new Error(mark), { code: "ENOENT" });
        if (owner === fs.promises) return Promise.reject(error);
        if (name === "existsSync") return false;
        if (typeof args.at(-1) !== "function") throw error;
        process.nextTick(args.at(-1), name === "exists" ? false : error);
      },
    });
  };
  guard(fs.realpath, "native", "realpath");
  for (const owner of [fs, fs.promises]) {
    for (const name of Object.keys(owner)) {
      // A stream opens its file with fs.open.
      if (/^(?!create)[a-z]/.test(name) && typeof owner[name] === "function") guard(owner, name);
    }
  }

  // Arborist is the library with which npm works on a tree. By then npm has read the user's settings.
  const modules = require("module");
  const load = modules._load;
  modules._load = function (name, ...rest) {
    const loaded = load.call(this, name, ...rest);
    if (name !== "@npmcli/arborist" || typeof loaded !== "function") return loaded;
    return new Proxy(loaded, {
      construct(...args) {
        const tree = Reflect.construct(...args);
        const libraries = () => path.resolve(modules._resolveFilename(name, rest[0]), "../../../..");
        if (inside.length === 0) exempt(() => start(tree, libraries()));
        return tree;
      },
    });
  };
}
