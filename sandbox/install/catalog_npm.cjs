// answerQuestions turns `npm view` into a server. It reads one question a line, and asks the registry with npm's own
// libraries and the user's settings. npm is started with the flag `unguarded`, which keeps it offline without this.
function answerQuestions(unguarded) {
  const modules = require("module");
  const load = modules._load;
  let isHooked = false;
  modules._load = function (name, parent, ...rest) {
    const loaded = load.call(this, name, parent, ...rest);
    if (name === "pacote" && loaded.RegistryFetcher && !isHooked) {
      isHooked = true;
      const fetch = modules.createRequire(modules._resolveFilename(name, parent))("npm-registry-fetch");
      loaded.RegistryFetcher.prototype.packument = function () {
        const lines = require("readline").createInterface({ input: process.stdin });
        lines.on("line", line => answer(fetch, this.opts, JSON.parse(line)));
        lines.on("close", () => process.exit(0));
        return new Promise(() => {});
      };
    }
    return loaded;
  };
  process.argv = process.argv.filter(arg => arg !== unguarded);

  const answer = async (fetch, settings, { id, name, path, limit }) => {
    let result;
    try {
      const options = { ...settings, spec: name, headers: { accept: "application/json" }, preferOnline: true };
      const response = await fetch(path || `/${name.replace("/", "%2f")}`, options);
      const chunks = [];
      for await (const chunk of response.body) {
        if ((limit -= chunk.length) < 0) throw new Error("the answer is too large");
        chunks.push(chunk);
      }
      const body = Buffer.concat(chunks);
      result = path ? { body: body.toString("base64") } : summary(JSON.parse(body));
      if (settings.before && !settings.minReleaseAgeExclude?.length) result.before = new Date(settings.before);
    } catch (error) {
      result = { code: String(error.code ?? ""), error: String(error.message || "it failed") };
    }
    process.stdout.write(`\n${JSON.stringify({ id, ...result })}\n`);
  };

  const summary = packument => ({
    tags: Object.fromEntries(Object.entries(packument["dist-tags"] ?? {}).map(([tag, to]) => [tag, String(to)])),
    releases: Object.entries(packument.versions ?? {}).map(([version, manifest]) => ({
      version,
      time: String(packument.time?.[version] ?? ""),
      deprecated: String(manifest?.deprecated || "").slice(0, 400),
      dist: manifest?.dist,
    })),
  });
}
