import { digest } from "../../lib/ids.ts";
import { oneLine } from "../../lib/text.ts";
import type { AskState, Refusal, SessionInfo } from "../../types.ts";
import type { HOLD } from "../core/addressing.ts";
import { Member, type MemberRecord } from "../core/member.ts";
import type { Answer, RemoteRoute } from "../core/remote.ts";
import type { MessageRecord, StoredMessage } from "../core/stored-message.ts";
import { isHiddenChild } from "../core/visibility.ts";
import { nameKey, nameProblem, REMOTE_ALIAS_PREFIX } from "../protocol/names.ts";
import type { Frame } from "../protocol/types.ts";
import { type Endpoint, incarnations, qualifiedSessionId } from "./identity.ts";
import type { Binding, Link } from "./link.ts";
import type { Row } from "./protocol.ts";

/** One session of the peer, and the core's way to it. */
export class RemoteSession implements RemoteRoute {
  readonly endpoint: Endpoint;
  readonly alias: string;
  readonly member: Member;
  info: SessionInfo;

  constructor(
    readonly link: Link,
    readonly binding: Binding,
    row: Row,
  ) {
    this.endpoint = {
      origin: link.terms.remoteOrigin.id,
      scopeAlias: row.scope,
      brokerEpoch: link.agreement.peerEpoch,
      sessionId: row.id,
      endpointEpoch: row.endpoint,
    };
    const id = qualifiedSessionId(this.endpoint);
    this.alias = REMOTE_ALIAS_PREFIX + digest(id, 12);
    this.info = this.describe(id, row);
    this.member = new Member(this.record(row), this);
  }

  update(row: Row): void {
    this.endpoint.endpointEpoch = row.endpoint;
    this.info = this.describe(this.member.id, row);
    this.member.record = this.record(row);
  }

  /** What a thread between this session and `local` is pinned to. Undefined when they cannot hold one. */
  incarnationsWith(local: Member): string | undefined {
    if (!this.info.federation?.conversation || !this.link.canConverse(local)) return undefined;
    return incarnations(this.link.endpointOf(this.binding, local), this.endpoint);
  }

  canContinue(local: Member, { remote }: MessageRecord): boolean {
    return remote?.incarnations === incarnations(this.link.endpointOf(this.binding, local), this.endpoint);
  }

  send(sender: Member, frame: Frame<"send">, checksum: number, answer: Answer): Refusal | typeof HOLD | undefined {
    return this.link.outbound.send(this, sender, frame, checksum, answer);
  }

  awaitResult(letter: StoredMessage, answer: Answer): boolean {
    return this.link.outbound.awaitResult(letter, answer);
  }

  tell(ask: MessageRecord, state: AskState): void {
    // The send's result and the roster say the rest.
    if (state !== "shown" && state !== "reminded" && state !== "unanswered") return;
    const asked = this.binding.scope.registry.get(ask.to);
    if (!asked || !ask.remote || !this.link.agreement.conversation || !this.canContinue(asked, ask)) return;
    const by = { scope: this.binding.localAlias, id: asked.id };
    this.link.peer.send({ type: "peer_ask_state", by, messageId: ask.remote.id, state });
  }

  probe({ remote, from }: MessageRecord, token: string, hops: number): void {
    if (!remote || !this.link.agreement.conversation || this.link.peer.isBusy) return;
    const by = { scope: this.binding.localAlias, id: from };
    this.link.peer.send({ type: "peer_ring_probe", by, messageId: remote.id, token, hops });
  }

  withdraw(sender: Member, { remote, from }: MessageRecord): boolean {
    if (!remote || from !== sender.id || isHiddenChild(sender) || !this.link.agreement.conversation) return false;
    this.link.exports.introduce(this.binding, sender);
    const by = { scope: this.binding.localAlias, id: sender.id };
    this.link.peer.send({ type: "peer_withdraw", by, messageId: remote.id });
    return true;
  }

  /** Every text here is the peer's word, and will reach terminals and prompts. */
  private describe(id: string, row: Row): SessionInfo {
    const { agreement, terms } = this.link;
    const name = oneLine(row.name);
    const isUsable = !nameProblem(name) && !nameKey(name).startsWith(REMOTE_ALIAS_PREFIX);
    return {
      id,
      name: isUsable ? name : this.alias,
      cwd: oneLine(row.cwd),
      model: oneLine(row.model),
      pid: row.pid,
      startedAt: row.startedAt,
      lastActivity: row.lastActivity,
      endpointEpoch: `${agreement.peerEpoch}.${row.endpoint}`,
      runtimeFallbackAlias: row.runtimeFallbackAlias,
      description: row.description && oneLine(row.description),
      status: row.status && oneLine(row.status),
      contextPct: row.contextPct,
      contextTokens: row.contextTokens,
      contextWindow: row.contextWindow,
      isSubagent: row.advertised,
      advertised: row.advertised,
      federation: {
        originId: terms.remoteOrigin.id,
        originLabel: terms.remoteOrigin.label && oneLine(terms.remoteOrigin.label),
        originEpoch: agreement.peerEpoch,
        remoteScopeAlias: row.scope,
        remoteStableSessionId: oneLine(row.id),
        send: agreement.send,
        conversation: agreement.conversation && row.conversation === true,
      },
    };
  }

  private record({ transient }: Row): MemberRecord {
    const { id, endpointEpoch = "", pid, startedAt, name = this.alias, cwd, runtimeFallbackAlias } = this.info;
    const role = transient ? "transient" : "session";
    return { identity: { id, endpointEpoch, pid, startedAt, role }, name, cwd, runtimeFallbackAlias, since: startedAt };
  }
}
