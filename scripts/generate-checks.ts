import { readFileSync, writeFileSync } from "node:fs";
import { PEER_FRAMES } from "../broker/links/frames.ts";
import { FRAMES } from "../broker/protocol/frames.ts";
import { checksSource } from "./checks-source.ts";

const OUTPUTS = { "broker/protocol/checks.generated.ts": FRAMES, "broker/links/checks.generated.ts": PEER_FRAMES };

for (const [path, frames] of Object.entries(OUTPUTS)) {
  const file = new URL(`../${path}`, import.meta.url);
  const source = checksSource(frames);
  if (!process.argv.includes("--check")) writeFileSync(file, source);
  else if (readFileSync(file, "utf8") !== source) throw new Error(`${path} is stale: run "npm run generate".`);
}
