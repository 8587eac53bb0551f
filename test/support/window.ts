import { readFileSync } from "node:fs";
import { join } from "node:path";
import { TOKENISERS, type Tokeniser } from "./model.ts";
import type { Pi } from "./rpc.ts";
import type { PiOptions, Sandbox } from "./sandbox.ts";

/**
 * Gives every Pi that starts in the sandbox from now on a context window of this size, and Pi's default
 * compaction settings. Returns a function that makes a Pi's scripted model enforce that window.
 */
export function setWindow(sandbox: Sandbox, tokens: number, tokeniser: Tokeniser = TOKENISERS.prose): (pi: Pi) => void {
  const file = join(sandbox.agentDir, "models.json");
  const models = JSON.parse(readFileSync(file, "utf8"));
  models.providers.local.models[0].contextWindow = tokens;
  sandbox.write(file, models);
  sandbox.settings({ compaction: {} });
  return ({ model }) => {
    model.window = tokens;
    model.tokeniser = tokeniser;
  };
}

/** A Pi that has joined the broker, and whose model reports usage and refuses a request past its window. */
export async function onlineWithWindow(
  sandbox: Sandbox,
  { window, tokeniser, ...options }: PiOptions & { window: number; tokeniser?: Tokeniser },
): Promise<Pi> {
  const enforce = setWindow(sandbox, window, tokeniser);
  const [pi] = await sandbox.online(options);
  enforce(pi);
  await pi.prompt("Hello."); // Pi takes its context's size from the usage of the latest response.
  pi.model.requests.length = 0;
  return pi;
}
