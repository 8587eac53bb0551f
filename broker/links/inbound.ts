import { oneLine } from "../../lib/text.ts";
import type { Receipt } from "../../types.ts";
import type { Environment } from "../core/environment.ts";
import { storageRefusal } from "../core/failures.ts";
import { HOLD } from "../core/hold.ts";
import type { Member } from "../core/member.ts";
import type { MessageStore } from "../core/message-store.ts";
import { reportedStatus } from "../core/question-status.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Frame, OutgoingMessage } from "../protocol/types.ts";
import type { Channel } from "./channel.ts";
import type { Endpoints } from "./endpoints.ts";
import type { Exports } from "./exports.ts";
import { qualifiedMessageId } from "./identity.ts";
import type { Imports } from "./imports.ts";
import { LINK_LIMITS } from "./limits.ts";
import type { Outbound } from "./outbound.ts";
import { crossingProvenance, LinkError, type PeerFrame } from "./protocol.ts";
import type { RemoteSession } from "./remote-session.ts";

type Send = PeerFrame<"peer_send">;
type Outcome = PeerFrame<"peer_send_result">["outcome"];
type Reply = (outcome: Outcome, details?: Pick<Receipt, "resting" | "quiet" | "busy">) => void;

const PASSED_ON = ["E_MAILBOX_FULL", "E_REPLY_TARGET", "E_STORAGE"] as const satisfies Outcome[];

/** What remote sessions send. An accepted message becomes ordinary mail, under a short local ID. */
export class Inbound {
  private withoutResult = 0;

  constructor(
    private readonly env: Pick<Environment, "clock" | "newId" | "log">,
    private readonly channel: Channel,
    private readonly endpoints: Endpoints,
    private readonly imports: Pick<Imports, "get" | "isInStep">,
    private readonly exports: Pick<Exports, "covers">,
    private readonly outbound: Pick<Outbound, "answered">,
  ) {}

  receive(send: Send): void {
    if (++this.withoutResult > LINK_LIMITS.sendsInFlight) throw new LinkError("E_FLOOD", "Too many sends at once.");
    if (Buffer.byteLength(send.text) > LINK_LIMITS.textBytes) throw new LinkError("E_PROTOCOL", "A text is too long.");
    const reply: Reply = (outcome, { resting, quiet, busy } = {}) => {
      this.withoutResult--;
      const more = this.endpoints.ifTeamwork({ quiet, busy });
      this.channel.send({ type: "peer_send_result", attempt: send.attempt, outcome, resting, ...more });
    };
    const sender = this.imports.get(send.from);
    if (sender?.endpoint.endpointEpoch === send.from.endpoint) {
      const outcome = this.accept(sender, send, reply);
      if (outcome) reply(outcome);
    } else if (this.imports.isInStep) throw new LinkError("E_FORGED", "The sender is not in its own broker's roster.");
    else reply("E_NOT_CONNECTED");
  }

  /** A remote session's word on a question that it was asked. */
  progress({ by, messageId, state, cause, waitingFor, waitingOn, final }: PeerFrame<"peer_ask_state">): void {
    const asked = this.imports.get(by);
    const question = asked?.binding.messages.find(messageId);
    if (!asked || !question?.record.open || question.record.to !== asked.member.id) return;
    const status = reportedStatus({ state, cause, waitingFor, waitingOn: waitingOn?.map((name) => oneLine(name)) });
    asked.binding.questions.setProgress(question, status, final);
  }

  withdraw({ by, messageId }: PeerFrame<"peer_withdraw">): void {
    const sender = this.imports.get(by);
    try {
      sender?.binding.withdrawal.cancel(sender.member, { messageId, sentAt: 0 });
    } catch (error) {
      // The fault is this broker's, so the link stays.
      this.env.log(`A withdrawal from another machine could not be stored: ${storageRefusal(error).reason}`);
    }
  }

  /** Returns the outcome, or leaves it to `reply` when the mail has been offered. */
  private accept(sender: RemoteSession, send: Send, reply: Reply): Outcome | undefined {
    const { binding } = sender;
    const { messages, registry, admission } = binding;
    const id = qualifiedMessageId(sender.endpoint, send.nonce);
    // This is a repeat. A refusal would wrongly say that the first copy was never shown.
    if (messages.find(id)) return "unknown";
    const recipient = registry.get(send.to.id);
    // Hidden, absent and unknown members get the same answer, so that the remote broker learns nothing of them.
    if (!recipient || !this.exports.covers(recipient)) return "E_TARGET_DISCONNECTED";
    const { endpointEpoch } = this.endpoints.of(binding, recipient);
    if ((send.to.endpoint ?? endpointEpoch) !== endpointEpoch)
      return send.replyTo ? "E_REPLY_TARGET" : "E_TARGET_REBOUND";
    const incarnations = send.to.endpoint === undefined ? undefined : sender.incarnationsWith(recipient);
    if (!incarnations && (send.kind !== "note" || send.replyTo)) return "E_SEND_UNSUPPORTED";
    const thread = messages.find(send.replyTo ?? "");
    if (send.replyTo && !thread?.record.remote) return "E_REPLY_TARGET";
    if (thread && !sender.canContinue(recipient, thread.record)) return "E_REPLY_TARGET";
    if (!leavesRoomForLocalMail(messages, recipient)) return "E_MAILBOX_FULL";

    const retried = messages.find(send.retryOf ?? "")?.record;
    const now = this.env.clock.now();
    const message: OutgoingMessage = {
      id: this.env.newId(),
      timestamp: now,
      kind: send.kind,
      content: { text: send.text },
      replyTo: thread?.record.id,
      retryOf: retried?.from === sender.member.id ? retried.id : undefined,
      replyDeadline: send.waitMs === undefined ? undefined : now + send.waitMs,
      provenance: crossingProvenance(send.provenance),
      urgency: send.urgency,
      hops: send.hops,
      askHops: send.askHops,
    };
    const respond = (receipt: Receipt): void => {
      const { delivery, code } = receipt;
      if (delivery === "delivered" || delivery === "queued") reply(delivery, receipt);
      else if (delivery === "unknown" || messages.find(id)) reply("unknown");
      else reply(PASSED_ON.find((known) => known === code) ?? "E_TARGET_DISCONNECTED");
    };
    const frame: Frame<"send"> = { type: "send", target: { id: recipient.id }, message };
    const crossing = { id, incarnations, name: sender.member.name };
    if (admission.admit({ sender: sender.member, frame, text: JSON.stringify(frame), respond, crossing }) === HOLD)
      return "E_MAILBOX_FULL";
    if (thread && send.kind === "answer" && messages.find(id)) this.outbound.answered(thread);
    return undefined;
  }
}

/** Links may fill at most half of a mailbox, and of the broker. */
function leavesRoomForLocalMail(messages: MessageStore, { mailbox }: Member): boolean {
  return (
    mailbox.held.size < LIMITS.mailboxMessages / 2 &&
    mailbox.hasRoomFor(LIMITS.mailboxBytes / 2) &&
    messages.hasRoomFor(LIMITS.allMailBytes / 2)
  );
}
