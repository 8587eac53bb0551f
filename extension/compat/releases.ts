/** What differs between Pi releases. */
import { AgentSession, type ExtensionContext, VERSION } from "@mariozechner/pi-coding-agent";

function isAtLeast(version: string): boolean {
  const wanted = version.split(".").map(Number);
  const differences = VERSION.split(".").map((part, index) => Number.parseInt(part, 10) - (wanted[index] ?? 0));
  return (differences.find((difference) => difference !== 0) ?? 0) >= 0;
}

export const HOST_REPORTS_RENAMES = isAtLeast("0.80.3");
export const HOST_REPORTS_FAILED_COMPACTIONS = isAtLeast("0.84.3");
const IDLE_EXCLUDES_COMPACTION = isAtLeast("0.85.0");

/** Whether a message sent now would be stored, and could start a run without disturbing anything. */
export function isAtRest(ctx: ExtensionContext): boolean {
  if (IDLE_EXCLUDES_COMPACTION) return ctx.isIdle();
  const { idle, session } = askIdle(ctx);
  return idle && !session?.isCompacting && !session?.isRetrying;
}

/**
 * Older hosts call themselves idle while they compact, lose what is sent then, and do not report a
 * compaction that fails. Their session object knows, and `isIdle` reads one of its public getters, so
 * for the length of that one call we note whose getter it is.
 */
function askIdle(ctx: ExtensionContext): { idle: boolean; session?: AgentSession } {
  const { prototype } = AgentSession;
  const original = Object.getOwnPropertyDescriptor(prototype, "isStreaming") as PropertyDescriptor;
  let session: AgentSession | undefined;
  Object.defineProperty(prototype, "isStreaming", {
    ...original,
    get(this: AgentSession) {
      session = this;
      return original.get?.call(this);
    },
  });
  try {
    return { idle: ctx.isIdle(), session };
  } finally {
    Object.defineProperty(prototype, "isStreaming", original);
  }
}

/** False in RPC mode, which has dialogs but cannot show a component. */
export function hasTerminal(ctx: ExtensionContext): boolean {
  const { mode } = ctx as { mode?: string };
  return mode === undefined ? ctx.hasUI && ctx.ui.getAllThemes().length > 0 : mode === "tui";
}
