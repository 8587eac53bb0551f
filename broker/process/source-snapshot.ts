import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { PACKAGE_DIR } from "../../lib/package-dir.ts";

export interface Build {
  version: string;
  /** A fingerprint of the files that a broker loads, as they are on the disk now. It leaves out dependencies. */
  sourceSnapshot: string;
}

export function readBuild(): Build {
  const brokerFiles = ["broker", "lib"].flatMap((dir) =>
    readdirSync(join(PACKAGE_DIR, dir), { recursive: true, encoding: "utf8" })
      .filter((name) => /\.(ts|cjs)$/.test(name))
      .map((name) => join(dir, name)),
  );
  const hash = createHash("sha256");
  for (const file of ["package.json", "types.ts", ...brokerFiles.sort()]) {
    hash.update(`${file}\0`).update(readFileSync(join(PACKAGE_DIR, file)));
  }
  const { version } = JSON.parse(readFileSync(join(PACKAGE_DIR, "package.json"), "utf8"));
  return { version, sourceSnapshot: hash.digest("hex").slice(0, 16) };
}
