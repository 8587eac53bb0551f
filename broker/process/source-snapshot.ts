import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { PACKAGE_DIR } from "../../lib/package-dir.ts";

export interface Build {
  version: string;
  /** A fingerprint of the files that a broker loads, as they are on the disk now. It leaves out dependencies. */
  sourceSnapshot: string;
}

/** Where the build puts the broker that it makes from the sources as they are now. */
export function brokerBundlePath(): string {
  return join(PACKAGE_DIR, "dist", `broker-${readBuild().sourceSnapshot}.cjs`);
}

export function readBuild(): Build {
  const brokerFiles = ["broker", "lib"].flatMap((dir) =>
    readdirSync(join(PACKAGE_DIR, dir), { recursive: true, encoding: "utf8" })
      .filter((name) => /\.(ts|cjs)$/.test(name))
      // The hash must be the same on every system, since the bundle is built on one and run on another.
      .map((name) => `${dir}/${name.replaceAll("\\", "/")}`),
  );
  const hash = createHash("sha256");
  for (const file of ["package.json", "types.ts", ...brokerFiles.sort()]) {
    hash.update(`${file}\0`).update(readFileSync(join(PACKAGE_DIR, file)));
  }
  const { version } = JSON.parse(readFileSync(join(PACKAGE_DIR, "package.json"), "utf8"));
  return { version, sourceSnapshot: hash.digest("hex").slice(0, 16) };
}
