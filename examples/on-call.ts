/**
 * One session is on call, and any other can page it. A channel keeps who that is, and the outbox carries the page.
 *
 *   /on-call      put this session on call
 *   /page TEXT    send TEXT to the session that is on call
 */
import { randomUUID } from "node:crypto";
import type { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import {
  PARLEY_EXTENSION_REGISTER_EVENT,
  PARLEY_OUTBOX_REQUEST_EVENT,
  PARLEY_OUTBOX_RESULT_EVENT,
  type ParleyExtensionChannel,
  type ParleyExtensionEvent,
  type ParleyExtensionRegistration,
  type ParleyOutboxRequest,
  type ParleyOutboxResult,
} from "pi-parley/extension-api.ts";

export default function onCall(pi: ExtensionAPI): void {
  let channel: ParleyExtensionChannel | undefined;

  function onEvent(event: ParleyExtensionEvent, ctx: ExtensionContext): void {
    // Only the channel's owner may store anything, so volunteers write to it.
    if (event.type === "message") channel?.commitState(event.fromSessionId);
    if (event.type === "state") ctx.ui.notify(`On call: ${event.state.payload}`);
  }

  pi.on("session_start", (_event, ctx) => {
    pi.events.emit(PARLEY_EXTENSION_REGISTER_EVENT, {
      namespace: "on-call/v1",
      ownerEligible: true,
      onReady: (ready) => {
        channel = ready;
      },
      onEvent: (event) => onEvent(event, ctx),
    } satisfies ParleyExtensionRegistration);
  });

  pi.registerCommand("on-call", {
    description: "Put this session on call",
    async handler(_text, ctx) {
      if (channel?.snapshot().owner) channel.publish("volunteer");
      else ctx.ui.notify("Parley is not connected.", "error");
    },
  });

  pi.registerCommand("page", {
    description: "Send a message to the session that is on call",
    async handler(message, ctx) {
      const to = channel?.snapshot().state?.payload;
      if (typeof to !== "string") return ctx.ui.notify("Nobody is on call.", "error");
      const requestId = randomUUID();
      const stopListening = pi.events.on(PARLEY_OUTBOX_RESULT_EVENT, (data) => {
        const result = data as ParleyOutboxResult;
        if (result.requestId !== requestId) return;
        stopListening();
        if (result.status === "sent") ctx.ui.notify("Paged.");
        else ctx.ui.notify(`The page failed: ${result.detail}`, "error");
      });
      pi.events.emit(PARLEY_OUTBOX_REQUEST_EVENT, {
        version: 1,
        requestId,
        extensionId: "on-call",
        extensionName: "On call",
        to,
        message,
      } satisfies ParleyOutboxRequest);
    },
  });
}
