// avoidReleases hides from npm the releases in `avoided`, each NAME@VERSION, wherever another one fits. Where none
// does, npm picks as usual, and mcpcage learns from the tree what can't do without it.
function avoidReleases(avoided) {
  const channel = version => /[a-z]+/.exec(version.split("+")[0].toLowerCase())?.[0] ?? "";
  onFetcher(({ prototype }, library) => {
    const [pickManifest, semver] = [library("npm-pick-manifest"), library("semver")];
    const packument = prototype.packument;
    prototype.packument = async function (...args) {
      const all = await packument.apply(this, args);
      const isAvoided = version => avoided.includes(`${this.spec.name}@${version}`);
      if (!Object.keys(all.versions ?? {}).some(isAvoided)) return all;

      const versions = Object.fromEntries(Object.entries(all.versions).filter(([version]) => !isAvoided(version)));
      // A tag falls back as it does for age: on an earlier final release, or an earlier prerelease of its own kind.
      const couldMean = (tagged, version) =>
        semver.valid(version) && semver.valid(tagged) && semver.lt(version, tagged) &&
        (!semver.prerelease(version) || channel(version) === channel(tagged)) &&
        (!versions[version].deprecated || all.versions[tagged]?.deprecated);
      const fallBack = tagged => semver.rsort(Object.keys(versions).filter(version => couldMean(tagged, version)))[0];
      const tags = Object.entries(all["dist-tags"] ?? {})
        .map(([tag, version]) => [tag, isAvoided(version) ? fallBack(version) : version])
        .filter(([, version]) => version);
      const fewer = { ...all, versions, "dist-tags": Object.fromEntries(tags) };
      try {
        const options = { ...this.opts, defaultTag: this.defaultTag, before: this.before };
        return pickManifest(fewer, this.spec.fetchSpec, options) ? fewer : all;
      } catch {
        return all;
      }
    };
  });
}
