import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";

/** Loaded into each Pi of a chaos run. It names every session, and tells the model server which one is asking. */
export default function chaos(pi: ExtensionAPI): void {
  let sessionId: string | undefined;
  pi.on("session_start", (_event, ctx) => {
    sessionId = ctx.sessionManager.getSessionId();
    if (!pi.getSessionName()) pi.setSessionName(process.env.PARLEY_TEST_NAME as string);
  });
  pi.on("before_provider_request", ({ payload }) => ({
    ...(payload as object),
    user: process.env.PI_PARLEY_STABLE_ID ?? sessionId,
  }));
}
