/** What differs between Pi releases. */
import { type ExtensionContext, VERSION } from "@mariozechner/pi-coding-agent";
import { IS_OH_MY_PI } from "./oh-my-pi.ts";

function isAtLeast(version: string): boolean {
  const wanted = version.split(".").map(Number);
  const differences = VERSION.split(".").map((part, index) => Number.parseInt(part, 10) - (wanted[index] ?? 0));
  return (differences.find((difference) => difference !== 0) ?? 0) >= 0;
}

export const HOST_REPORTS_RENAMES = isAtLeast("0.80.3");
export const HOST_REPORTS_FAILED_COMPACTIONS = isAtLeast("0.84.3");
/** Earlier releases call themselves idle while they compact, and lose what is sent then. */
export const IDLE_EXCLUDES_COMPACTION = isAtLeast("0.85.0");
/** A run that a message starts is prepared as a prompt is, and the two can start at the same moment safely. */
export const HOST_PREPARES_WAKES = isAtLeast("1.2.0");

/** False in RPC mode, which has dialogs but cannot show a component. */
export function hasTerminal(ctx: ExtensionContext): boolean {
  if (IS_OH_MY_PI) return false;
  const { mode } = ctx as { mode?: string };
  return mode === undefined ? ctx.hasUI && ctx.ui.getAllThemes().length > 0 : mode === "tui";
}
