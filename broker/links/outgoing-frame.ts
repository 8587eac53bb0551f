import type { Refusal } from "../../types.ts";
import type { Member } from "../core/member.ts";
import type { Crossing } from "../core/stored-message.ts";
import { threadRefusal } from "../core/threads.ts";
import { isHiddenChild } from "../core/visibility.ts";
import { quoteName } from "../protocol/names.ts";
import type { Frame } from "../protocol/types.ts";
import type { Endpoints } from "./endpoints.ts";
import type { Agreement } from "./handshake.ts";
import { qualifiedMessageId } from "./identity.ts";
import { LINK_LIMITS } from "./limits.ts";
import { crossingProvenance, type PeerFrame } from "./protocol.ts";
import type { RemoteSession } from "./remote-session.ts";

export interface Prepared {
  crossing: Crossing;
  frame: Omit<PeerFrame<"peer_send">, "attempt">;
  /** The local ID of the message that it replies to. */
  threadId: string | undefined;
}

/** Gives a message its qualified identity and pins both its ends, or refuses it. Changes nothing. */
export function prepareSend(
  endpoints: Endpoints,
  to: RemoteSession,
  sender: Member,
  send: Frame<"send">,
  now: number,
): Prepared | Refusal {
  const { binding } = to;
  const { messages } = binding;
  const { message, target } = send;
  const incarnations = to.incarnationsWith(sender);
  const refusal =
    unsupported(endpoints.agreement, to, sender, send, incarnations !== undefined) ??
    threadRefusal(messages, sender, to.member, message);
  if (refusal) return refusal;
  const thread = message.replyTo === undefined ? undefined : messages.find(message.replyTo)?.record;
  if (thread && !to.canContinue(sender, thread)) {
    return {
      code: "E_REPLY_TARGET",
      reason: `The thread of message ${thread.id} has ended: a session or a broker at one end has restarted since. Use send, without replyTo, to reach ${quoteName(to.member)}.`,
    };
  }

  const author = endpoints.of(binding, sender);
  const isExact = incarnations !== undefined || target.endpoint !== undefined;
  const waitMs = message.replyDeadline && Math.min(Math.max(message.replyDeadline - now, 0), 2 ** 31);
  return {
    crossing: { id: qualifiedMessageId(author, message.id), incarnations, outgoing: true, name: to.member.name },
    threadId: thread?.id,
    frame: {
      type: "peer_send",
      from: { scope: author.scopeAlias, id: author.sessionId, endpoint: author.endpointEpoch },
      to: { id: to.endpoint.sessionId, endpoint: isExact ? to.endpoint.endpointEpoch : undefined },
      nonce: message.id,
      kind: message.kind,
      text: message.content.text,
      replyTo: thread?.remote?.id,
      retryOf: retried(to, message.retryOf),
      waitMs,
      provenance: crossingProvenance(message.provenance),
      ...endpoints.ifTeamwork({ urgency: message.urgency, hops: message.hops, askHops: message.askHops }),
    },
  };
}

/** The qualified ID of the retried message, if that went to the same session. Any other is not for its broker to know. */
function retried(to: RemoteSession, id: string | undefined): string | undefined {
  const record = id === undefined ? undefined : to.binding.messages.find(id)?.record;
  return record?.to === to.member.id ? record.remote?.id : undefined;
}

function unsupported(
  agreement: Agreement,
  to: RemoteSession,
  sender: Member,
  { target, message }: Frame<"send">,
  canConverse: boolean,
): Refusal | undefined {
  const refuse = (why: string): Refusal => ({
    code: "E_SEND_UNSUPPORTED",
    reason: `${quoteName(to.member)} is on another machine, and ${why}`,
  });
  if (!agreement.send) return refuse("its link is for discovery only: it carries no messages.");
  if (isHiddenChild(sender)) return refuse("a subagent has to advertise itself before it can write across a link.");
  if (message.broadcast) return refuse("a broadcast does not cross a link. Send to it directly.");
  if (message.content.attachments?.length)
    return refuse("attachments do not cross a link. Put the text in the message.");
  if (message.supersedes !== undefined) return refuse("supersession does not cross a link. Send without supersedes.");
  if (!canConverse && (message.kind !== "note" || message.replyTo !== undefined)) {
    return refuse("it takes plain sends only: no asks, replies or threads.");
  }
  if (target.endpoint !== undefined && !agreement.exactSend) {
    return refuse("its link cannot pin a send to one runtime. Send to it by name.");
  }
  const bytes = Buffer.byteLength(message.content.text);
  if (bytes <= LINK_LIMITS.textBytes) return undefined;
  return {
    ...refuse(`a link carries at most 32 KiB of text, not ${bytes} bytes. Split it.`),
    code: "E_MESSAGE_TOO_LARGE",
  };
}
