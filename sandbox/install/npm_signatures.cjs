// keepSignatures writes to `file` the registry's signatures of each version that npm picks, which it has just fetched
// and would otherwise drop.
function keepSignatures(file) {
  const picked = {};
  onPicked((found, fetcher) => {
    const { signatures, attestations } = found?.dist ?? {};
    picked[`${fetcher.spec.name}@${found?.version}`] = {
      signatures: signatures?.length ? signatures : undefined,
      attested: Boolean(attestations),
      time: String(found?._time ?? ""),
      // The address may hold a password, and is needed only to tell registries apart.
      registry: require("crypto").createHash("sha256").update(String(fetcher.registry)).digest("hex"),
    };
  });
  process.on("exit", () => {
    if (Object.keys(picked).length > 0) require("fs").writeFileSync(file, JSON.stringify(picked));
  });
}
