// passOverYoung has npm take an older release wherever its own pick was published after `cutoff`, and writes each such
// pick to `file` as a line of JSON. It never fails for age: with no older release it takes a young one, and mcpcage
// decides. npm's flag --before won't do, since it allows no exception and replaces the user's own limit.
function passOverYoung({ cutoff, latestTrue, siblingDelay, pinned, typed, file }) {
  const fs = require("fs");
  let Fetcher, pickManifest, semver;
  onFetcher((loaded, library) => {
    if (Fetcher) return;
    [Fetcher, pickManifest, semver] = [loaded, library("npm-pick-manifest"), library("semver")];
    const manifest = Fetcher.prototype.manifest;
    Fetcher.prototype.manifest = async function (...args) {
      if (!this.package) {
        const packument = await this.packument();
        this.packument = async () => packument; // npm's own cache may drop it
        const version = await choose(this, packument);
        if (version) this.spec = Object.create(this.spec, { fetchSpec: { value: version } });
      }
      return manifest.apply(this, args);
    };
  });

  // An abbreviated packument has no times, but says when the package last changed.
  const fullTimes = new Map();
  const timesOf = async (fetcher, packument) => {
    if (packument.time || fetcher.fullMetadata) return packument.time;
    if (!fullTimes.has(fetcher.packumentUrl)) {
      const full = new Fetcher(fetcher.spec, { ...fetcher.opts, fullMetadata: true, packumentCache: null });
      fullTimes.set(fetcher.packumentUrl, full.packument().then(found => found.time));
    }
    return fullTimes.get(fetcher.packumentUrl);
  };

  const channel = version => /[a-z]+/.exec(version.split("+")[0].toLowerCase())?.[0] ?? "";
  let typedAt = 0; // when the newest of the versions that the user typed was published

  // choose returns the version to take in place of npm's pick, if any.
  const choose = async (fetcher, packument) => {
    const { name, type, fetchSpec } = fetcher.spec;
    const pick = (from, wanted) => {
      try {
        return pickManifest(from, wanted, { ...fetcher.opts, defaultTag: fetcher.defaultTag, before: fetcher.before });
      } catch {} // for its own pick, npm says why
    };
    const newest = pick(packument, fetchSpec);
    const isPinned = version => pinned.includes(`${name}@${version}`);
    if (!newest || !semver.valid(newest.version) || isPinned(newest.version)) return;
    if (!packument.time && Date.parse(packument.modified) <= cutoff) return;

    const times = await timesOf(fetcher, packument);
    const timeOf = version => {
      const time = Date.parse(times?.[version]);
      return time > Date.UTC(2000) && time <= latestTrue ? time : NaN;
    };
    const isYoung = version => timeOf(version) > cutoff && !isPinned(version);
    if (timeOf(newest.version) <= cutoff) return;
    const isRelease = version => semver.valid(version) && packument.versions[version]?.version === version;
    const versions = Object.keys(packument.versions).filter(isRelease);
    const report = (taken, more) => {
      const dated = version => ({ version, time: new Date(timeOf(version)) });
      const young = versions.filter(isYoung).map(version => new Date(timeOf(version)));
      const before = semver.rsort(versions.filter(version => semver.lt(version, taken.version) && !isYoung(version)));
      const unsure = isYoung(taken.version) && before.length > 0 && isNaN(timeOf(before[0]));
      const record = { name, newest: dated(newest.version), taken: dated(taken.version), young, unsure, ...more };
      fs.appendFileSync(file, `${JSON.stringify(record)}\n`);
      return taken === newest ? undefined : taken.version;
    };
    if (type === "version" && typed.includes(name)) typedAt = Math.max(typedAt, timeOf(newest.version) || 0);
    if (type === "version" || !isYoung(newest.version)) return report(newest);

    // A tag may have meant an earlier final release, or an earlier prerelease of its own kind.
    const isWithdrawn = version =>
      Boolean(packument.versions[version].deprecated && !newest.deprecated && !isPinned(version));
    const couldMean = version =>
      !isWithdrawn(version) && (!semver.prerelease(version) || channel(version) === channel(newest.version));
    const fits = version => (type === "tag" ? couldMean(version) : semver.satisfies(version, fetchSpec, true));
    const fitting = versions.filter(version => semver.lte(version, newest.version) && fits(version));
    const pickAmong = list => {
      if (type === "tag") return packument.versions[semver.rsort(list)[0]];
      const only = Object.fromEntries(list.map(version => [version, packument.versions[version]]));
      return pick({ ...packument, "dist-tags": {}, versions: only }, fetchSpec);
    };
    // npm avoids a deprecated release, but no pin may move backwards.
    const lowest = semver.rsort(fitting.filter(isPinned))[0] ?? "0.0.0-0";
    const older = pickAmong(fitting.filter(version => !isYoung(version) && semver.gte(version, lowest)));
    if (older && isNaN(timeOf(older.version)) && !isPinned(older.version)) return report(newest, { unsure: true });
    if (older) return report(older, { deprecated: isWithdrawn(older.version) });

    // Take what was published with the typed version, or else what has waited longest.
    const usable = fitting.filter(version => !isWithdrawn(version));
    const limit = Math.max(typedAt + siblingDelay, Math.min(...usable.map(timeOf)) + 60000);
    return report(pickAmong(usable.filter(version => timeOf(version) <= limit)) || newest);
  };
}
