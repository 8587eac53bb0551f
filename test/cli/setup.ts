import { beforeAll } from "vitest";
import { useSandbox } from "../support/index.ts";
import { buildCommand, Shell } from "./shell.ts";

/** Builds the command once for a file. Returns what gives each test a shell in a sandbox of its own. */
export function useCommand(): (env?: NodeJS.ProcessEnv) => Promise<Shell> {
  let bin: string;
  beforeAll(async () => {
    const built = await buildCommand();
    bin = built.bin;
    return built.remove;
  });
  return async (env) => new Shell(await useSandbox(), bin, env);
}
