import { digest } from "../../lib/ids.ts";
import { oneLine } from "../../lib/text.ts";
import type { Refusal, SessionInfo } from "../../types.ts";
import type { Hold } from "../core/hold.ts";
import { Member, type MemberRecord, type RemoteRoute, type Respond } from "../core/member.ts";
import type { MessageRecord, StoredMessage } from "../core/stored-message.ts";
import { nameKey, nameProblem, REMOTE_ALIAS_PREFIX } from "../protocol/names.ts";
import type { AskUpdate, Frame } from "../protocol/types.ts";
import type { Binding, Endpoints } from "./endpoints.ts";
import { type Endpoint, incarnations, qualifiedSessionId } from "./identity.ts";
import type { Row } from "./protocol.ts";

/** Writes to a link on behalf of its remote sessions. Each method is as in `RemoteRoute`. */
export interface Router {
  send(
    to: RemoteSession,
    sender: Member,
    frame: Frame<"send">,
    checksum: number,
    respond: Respond,
  ): Refusal | Hold | undefined;
  awaitResult(message: StoredMessage, respond: Respond): boolean;
  tell(asker: RemoteSession, question: MessageRecord, update: AskUpdate): void;
  probe(binding: Binding, question: MessageRecord, token: string, hops: number): void;
  withdraw(binding: Binding, sender: Member, message: MessageRecord): boolean;
}

/** One session of a remote broker, and the core's way to it. */
export class RemoteSession implements RemoteRoute {
  readonly endpoint: Endpoint;
  readonly alias: string;
  readonly member: Member;
  info: SessionInfo;

  constructor(
    private readonly endpoints: Endpoints,
    private readonly router: Router,
    readonly binding: Binding,
    row: Row,
  ) {
    this.endpoint = {
      origin: endpoints.terms.remoteOrigin.id,
      scopeAlias: row.scope,
      brokerEpoch: endpoints.agreement.remoteEpoch,
      sessionId: row.id,
      endpointEpoch: row.endpoint,
    };
    const id = qualifiedSessionId(this.endpoint);
    this.alias = REMOTE_ALIAS_PREFIX + digest(id, 12);
    this.info = this.describe(id, row);
    this.member = new Member(this.record(), this);
  }

  update(row: Row): void {
    this.endpoint.endpointEpoch = row.endpoint;
    this.info = this.describe(this.member.id, row);
    this.member.record = this.record();
  }

  /** What a thread between this session and `local` is pinned to. Undefined when they cannot hold one. */
  incarnationsWith(local: Member): string | undefined {
    if (!this.info.federation?.conversation || !this.endpoints.canConverse(local)) return undefined;
    return incarnations(this.endpoints.of(this.binding, local), this.endpoint);
  }

  canContinue(local: Member, { remote }: MessageRecord): boolean {
    return remote?.incarnations === incarnations(this.endpoints.of(this.binding, local), this.endpoint);
  }

  /** Call when the link begins to list this runtime. Its questions are restated, or closed if their thread has ended. */
  resumeQuestions(): void {
    const { messages, registry, questions, dispatcher } = this.binding;
    for (const question of messages.askedBy(this.member.id)) {
      const asked = registry.get(question.record.to);
      question.reported = undefined;
      if (asked && this.canContinue(asked, question.record)) questions.report(question);
      else dispatcher.endOrDefer({ id: question.record.id, as: "closed" });
    }
  }

  send(sender: Member, frame: Frame<"send">, checksum: number, respond: Respond): Refusal | Hold | undefined {
    return this.router.send(this, sender, frame, checksum, respond);
  }

  awaitResult(message: StoredMessage, respond: Respond): boolean {
    return this.router.awaitResult(message, respond);
  }

  tell(question: MessageRecord, update: AskUpdate): void {
    this.router.tell(this, question, update);
  }

  probe(question: MessageRecord, token: string, hops: number): void {
    this.router.probe(this.binding, question, token, hops);
  }

  withdraw(sender: Member, message: MessageRecord): boolean {
    return this.router.withdraw(this.binding, sender, message);
  }

  /** Cleans every text, because it is untrusted and will reach terminals and prompts. */
  private describe(id: string, row: Row): SessionInfo {
    const { agreement, terms } = this.endpoints;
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
      endpointEpoch: `${agreement.remoteEpoch}.${row.endpoint}`,
      runtimeFallbackAlias: row.runtimeFallbackAlias,
      description: row.description && oneLine(row.description),
      status: row.status && oneLine(row.status),
      contextPct: row.contextPct,
      contextTokens: row.contextTokens,
      contextWindow: row.contextWindow,
      role: row.transient ? "transient" : row.mailbox ? "mailbox" : undefined,
      agent: row.agent && oneLine(row.agent),
      branch: row.branch && oneLine(row.branch),
      waitingFor: row.waitingFor,
      wakeable: row.wakeable,
      isSubagent: row.advertised,
      advertised: row.advertised,
      federation: {
        originId: terms.remoteOrigin.id,
        originLabel: terms.remoteOrigin.label && oneLine(terms.remoteOrigin.label),
        originEpoch: agreement.remoteEpoch,
        remoteScopeAlias: row.scope,
        remoteStableSessionId: oneLine(row.id),
        send: agreement.send,
        conversation: agreement.conversation && row.conversation === true,
      },
    };
  }

  private record(): MemberRecord {
    const { id, endpointEpoch = "", pid, startedAt, name = this.alias, cwd, runtimeFallbackAlias } = this.info;
    const { role = "session" } = this.info;
    return { identity: { id, endpointEpoch, pid, startedAt, role }, name, cwd, runtimeFallbackAlias, since: startedAt };
  }
}
