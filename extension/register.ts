import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";
import { loadConfig } from "../config.ts";
import { followLifecycle } from "./lifecycle.ts";
import { NamePolicy, type ParleyExtensionOptions } from "./options.ts";
import { Runtime } from "./runtime.ts";
import { tellPerson } from "./session.ts";
import { registerTerminal } from "./terminal.ts";
import { registerTool } from "./tool.ts";

/** Adds parley to a Pi runtime. It starts nothing: that waits for the session. */
export function registerParleyExtension(pi: ExtensionAPI, options: ParleyExtensionOptions = {}): void {
  const config = loadConfig();
  if (!config.enabled) {
    pi.on("session_start", (_event, ctx) => {
      for (const problem of config.problems) tellPerson(ctx, problem, "warning");
    });
    return;
  }
  const runtime = new Runtime(pi, config, new NamePolicy(options));
  followLifecycle(runtime);
  registerTool(runtime);
  registerTerminal(runtime);
}
