// answerQuestions turns `npm view` into a server. It reads one question a line, and asks the registry with npm's own
// libraries and the user's settings. npm is started with the flag `unguarded`, which keeps it offline without this.
function answerQuestions(unguarded) {
  onFetcher(({ prototype }, library) => {
    const fetch = library("npm-registry-fetch");
    prototype.packument = function () {
      const lines = require("readline").createInterface({ input: process.stdin });
      lines.on("line", line => answer(fetch, this.opts, JSON.parse(line)));
      lines.on("close", () => process.exit(0));
      return new Promise(() => {});
    };
  });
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
