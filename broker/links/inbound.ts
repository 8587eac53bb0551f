import { errorText, oneLine } from "../../lib/text.ts";
import type { Receipt } from "../../types.ts";
import { HOLD } from "../core/addressing.ts";
import { admit } from "../core/admission.ts";
import type { Member } from "../core/member.ts";
import type { Scope } from "../core/scope.ts";
import { cancel } from "../core/withdrawal.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Frame, OutgoingMessage } from "../protocol/types.ts";
import { qualifiedMessageId } from "./identity.ts";
import { LINK_LIMITS } from "./limits.ts";
import type { Link } from "./link.ts";
import { LinkError, type PeerFrame } from "./protocol.ts";
import type { RemoteSession } from "./remote-session.ts";

type Send = PeerFrame<"peer_send">;
type Outcome = PeerFrame<"peer_send_result">["outcome"];
type Reply = (outcome: Outcome, resting?: boolean) => void;

const PASSED_ON = ["E_MAILBOX_FULL", "E_REPLY_TARGET", "E_STORAGE"] as const satisfies Outcome[];

/** Messages from the peer's sessions. One that is accepted becomes ordinary mail, under a short local ID. */
export class Inbound {
  private withoutResult = 0;

  constructor(private readonly link: Link) {}

  receive(send: Send): void {
    const { imports, peer } = this.link;
    if (++this.withoutResult > LINK_LIMITS.sendsInFlight) throw new LinkError("E_FLOOD", "Too many sends at once.");
    if (Buffer.byteLength(send.text) > LINK_LIMITS.textBytes) throw new LinkError("E_PROTOCOL", "A text is too long.");
    const reply: Reply = (outcome, resting) => {
      this.withoutResult--;
      peer.send({ type: "peer_send_result", attempt: send.attempt, outcome, resting });
    };
    const sender = imports.get(send.from);
    if (sender?.endpoint.endpointEpoch === send.from.endpoint) {
      const outcome = this.accept(sender, send, reply);
      if (outcome) reply(outcome);
    } else if (imports.isInStep) throw new LinkError("E_FORGED", "The sender is not in the peer's own roster.");
    else reply("E_NOT_CONNECTED");
  }

  withdraw({ by, messageId }: PeerFrame<"peer_withdraw">): void {
    const sender = this.link.imports.get(by);
    if (!sender) return;
    const { scope } = sender.binding;
    try {
      cancel(scope, sender.member, { messageId, sentAt: 0 });
    } catch (error) {
      // The fault is this broker's, so the link stays.
      scope.env.log(`A withdrawal from another machine could not be stored: ${errorText(error)}`);
    }
  }

  /** Returns the outcome, or leaves it to `reply` when the mail has been offered. */
  private accept(sender: RemoteSession, send: Send, reply: Reply): Outcome | undefined {
    const { binding } = sender;
    const { scope } = binding;
    const id = qualifiedMessageId(sender.endpoint, send.nonce);
    // A refusal would tell the peer that the first copy was never shown.
    if (scope.messages.find(id)) return "unknown";
    const recipient = scope.registry.get(send.to.id);
    // Hidden, absent and unknown sessions get one answer, so that the peer learns nothing of them.
    if (!recipient || !this.link.exports.covers(recipient)) return "E_TARGET_DISCONNECTED";
    const { endpointEpoch } = this.link.endpointOf(binding, recipient);
    if ((send.to.endpoint ?? endpointEpoch) !== endpointEpoch)
      return send.replyTo ? "E_REPLY_TARGET" : "E_TARGET_REBOUND";
    const incarnations = send.to.endpoint === undefined ? undefined : sender.incarnationsWith(recipient);
    if (!incarnations && (send.kind !== "note" || send.replyTo)) return "E_SEND_UNSUPPORTED";
    const thread = scope.messages.find(send.replyTo ?? "");
    if (send.replyTo && !thread?.record.remote) return "E_REPLY_TARGET";
    if (thread && !sender.canContinue(recipient, thread.record)) return "E_REPLY_TARGET";
    if (!leavesRoomForLocalMail(scope, recipient)) return "E_MAILBOX_FULL";

    const retried = scope.messages.find(send.retryOf ?? "")?.record;
    const message: OutgoingMessage = {
      id: scope.env.newId(),
      timestamp: scope.clock.now(),
      kind: send.kind,
      content: { text: send.text },
      replyTo: thread?.record.id,
      retryOf: retried?.from === sender.member.id ? retried.id : undefined,
      replyDeadline: send.waitMs === undefined ? undefined : scope.clock.now() + send.waitMs,
      provenance: cleaned(send.provenance),
    };
    const answer = ({ delivery, code, resting }: Receipt): void => {
      if (delivery === "delivered" || delivery === "queued") reply(delivery, resting);
      else if (delivery === "unknown" || scope.messages.find(id)) reply("unknown");
      else reply(PASSED_ON.find((known) => known === code) ?? "E_TARGET_DISCONNECTED");
    };
    const frame: Frame<"send"> = { type: "send", target: { id: recipient.id }, message };
    if (admit(scope, sender.member, frame, JSON.stringify(frame), answer, { id, incarnations }) === HOLD) {
      return "E_MAILBOX_FULL";
    }
    if (thread && send.kind === "answer" && scope.messages.find(id)) this.link.outbound.answered(thread);
    return undefined;
  }
}

/** Links may fill at most half of a mailbox, and of the broker. */
function leavesRoomForLocalMail(scope: Scope, { mailbox }: Member): boolean {
  return (
    mailbox.held.size < LIMITS.mailboxMessages / 2 &&
    mailbox.hasRoomFor(LIMITS.mailboxBytes / 2) &&
    scope.host.hasRoomFor(LIMITS.allMailBytes / 2)
  );
}

function cleaned(provenance: Send["provenance"]): Send["provenance"] {
  if (provenance?.type !== "extension_outbox") return provenance && { type: provenance.type };
  const { type, extensionId, extensionName, requestId } = provenance;
  return {
    type,
    extensionId: oneLine(extensionId),
    extensionName: oneLine(extensionName),
    requestId: oneLine(requestId),
  };
}
