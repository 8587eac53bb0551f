/** An agreement among extensions, begun by pi-subagents: two that wake an idle session at once would both fail. */
import type { ExtensionContext } from "@mariozechner/pi-coding-agent";

const REGISTRY = Symbol.for("pi.idle-wake.v1");
const RESERVED_MS = 10_000;

interface Wake {
  sessionId: string;
  sentAt?: number;
}

function wakeOf({ sessionManager }: ExtensionContext): Wake {
  const shared = globalThis as { [REGISTRY]?: WeakMap<object, Wake> };
  shared[REGISTRY] ??= new WeakMap();
  const sessionId = sessionManager.getSessionId();
  if (shared[REGISTRY].get(sessionManager)?.sessionId !== sessionId)
    shared[REGISTRY].set(sessionManager, { sessionId });
  return shared[REGISTRY].get(sessionManager) as Wake;
}

export function isBeingWoken(ctx: ExtensionContext): boolean {
  const { sentAt } = wakeOf(ctx);
  return sentAt !== undefined && Date.now() - sentAt < RESERVED_MS;
}

export function markWaking(ctx: ExtensionContext, waking: boolean): void {
  wakeOf(ctx).sentAt = waking ? Date.now() : undefined;
}
