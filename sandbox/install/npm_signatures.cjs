// keepSignatures writes to `file` the registry's signatures of each version that npm picks, which it has just fetched
// and would otherwise drop. It asks pacote, the library with which npm reads a registry's answers.
function keepSignatures(file) {
  const picked = {};
  const modules = require("module");
  const load = modules._load;
  const seen = new WeakSet();
  modules._load = function (name, ...rest) {
    const loaded = load.call(this, name, ...rest);
    const fetcher = name === "pacote" && loaded.RegistryFetcher?.prototype;
    if (fetcher && !seen.has(fetcher)) {
      seen.add(fetcher);
      const manifest = fetcher.manifest;
      fetcher.manifest = async function (...args) {
        const found = await manifest.apply(this, args);
        const { signatures, attestations } = found?.dist ?? {};
        picked[`${this.spec.name}@${found?.version}`] = {
          signatures: signatures?.length ? signatures : undefined,
          attested: Boolean(attestations),
          time: String(found?._time ?? ""),
          // The address may hold a password, and is needed only to tell registries apart.
          registry: require("crypto").createHash("sha256").update(String(this.registry)).digest("hex"),
        };
        return found;
      };
    }
    return loaded;
  };
  process.on("exit", () => {
    if (Object.keys(picked).length > 0) require("fs").writeFileSync(file, JSON.stringify(picked));
  });
}
