import { readFileSync, writeFileSync } from "node:fs";
import { FRAMES } from "../broker/frames.ts";
import { PEER_FRAMES } from "../broker/peers/frames.ts";
import { checksSource } from "./checks-source.ts";

const OUTPUTS = { "broker/checks.generated.ts": FRAMES, "broker/peers/checks.generated.ts": PEER_FRAMES };

for (const [path, frames] of Object.entries(OUTPUTS)) {
  const file = new URL(`../${path}`, import.meta.url);
  const source = checksSource(frames);
  if (!process.argv.includes("--check")) writeFileSync(file, source);
  else if (readFileSync(file, "utf8") !== source) throw new Error(`${path} is stale: run "npm run generate".`);
}
