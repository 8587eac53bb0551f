import { claudeInstaller } from "../claude/installer.ts";
import { codexInstaller } from "../codex/installer.ts";
import { openCodeInstaller } from "../opencode/installer.ts";
import type { Installer } from "./installer.ts";

/** By the name of each agent's command. */
export const INSTALLERS = new Map<string, Installer>([
  ["claude", claudeInstaller],
  ["codex", codexInstaller],
  ["opencode", openCodeInstaller],
]);
