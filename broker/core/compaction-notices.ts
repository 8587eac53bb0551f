import { digest } from "../../lib/ids.ts";
import { errorText } from "../../lib/text.ts";
import type { PeerCompaction } from "../../types.ts";
import { COMPACTION_AWARENESS } from "../protocol/types.ts";
import { CompactionState, type Watermark } from "./compaction.ts";
import type { Environment } from "./environment.ts";
import type { Member } from "./member.ts";
import type { Registry } from "./registry.ts";
import type { MessageRecord } from "./stored-message.ts";

export const COMPACTION_FILE_SUFFIX = ".compaction";

interface Keys {
  own: string;
  lastPeer?: Member;
  lastContact?: string;
}

/**
 * Tells each end of a direct message when the other has compacted since they last spoke.
 *
 * A watermark records the generation that one member has seen of another. It moves when the recipient releases a
 * message that carried the notice, or the sender acknowledges it as `noticed`. Until then the notice repeats.
 */
export class CompactionNotices {
  readonly state: CompactionState;
  private readonly digests = new WeakMap<Member, Keys>();

  constructor(
    private readonly env: Pick<Environment, "clock" | "disk" | "log">,
    private readonly scopeKey: string,
    private readonly registry: Registry,
  ) {
    this.state = new CompactionState(env.disk, scopeKey + COMPACTION_FILE_SUFFIX);
  }

  compacted(member: Member, eventId: string): number {
    return this.state.advance(this.keyOf(member), digest(`${this.scopeKey}:${eventId}`), this.env.clock.now());
  }

  /** Adds to a message record what each end should learn from it. Changes nothing else: the send may yet be refused. */
  annotate(record: MessageRecord, sender: Member, recipient: Member): void {
    if (!sender.rules.tracksCompaction || !recipient.rules.tracksCompaction) return;
    const senderGeneration = this.generationOf(sender);
    if (this.watermark(recipient, sender)?.seen !== senderGeneration) record.senderGeneration = senderGeneration;
    if (isAware(sender)) record.peerCompaction = this.notice(sender, recipient, this.generationOf(recipient));
  }

  /** After acceptance: makes the baselines of a first contact durable, before anyone hears of the message. */
  establish(record: MessageRecord): void {
    const [sender, recipient] = this.ends(record);
    if (!sender || !recipient) return;
    // A staged watermark is a baseline too. Moving it for a repeated send would swallow a notice.
    const needsBaseline = isAware(sender) && !this.watermark(sender, recipient);
    const needsStage = record.senderGeneration !== undefined && !this.watermark(recipient, sender);
    if (needsBaseline) this.set(sender, recipient, { seen: this.generationOf(recipient) });
    if (needsStage) this.set(recipient, sender, { staged: record.senderGeneration });
    if (needsBaseline || needsStage) this.flushBaselines();
  }

  noticeForRecipient(record: MessageRecord): PeerCompaction | undefined {
    if (record.senderGeneration === undefined) return undefined;
    const [sender, recipient] = this.ends(record);
    if (!sender || !recipient) return undefined;
    // The broker that accepted the message was killed before it could stage this, or the message moved to a successor.
    if (!this.watermark(recipient, sender)) {
      this.set(recipient, sender, { staged: record.senderGeneration });
      this.flushBaselines();
    }
    const notice = isAware(recipient) && this.notice(recipient, sender, record.senderGeneration);
    return notice ? this.describe(notice) : undefined;
  }

  confirmRecipient(record: MessageRecord): void {
    if (record.senderGeneration === undefined) return;
    const [sender, recipient] = this.ends(record);
    if (sender && recipient && isAware(recipient)) this.advance(recipient, sender, record.senderGeneration);
  }

  confirmSender(record: MessageRecord): void {
    const sender = this.registry.get(record.from);
    const peer = this.registry.get(record.peerCompaction?.peerSessionId ?? "");
    if (sender && peer && record.peerCompaction) this.advance(sender, peer, record.peerCompaction.generation);
  }

  /** Adds what is true of the peer at this moment. */
  describe(notice: PeerCompaction): PeerCompaction {
    const peer = this.registry.get(notice.peerSessionId);
    return { ...notice, peerName: peer?.name, contextPct: peer?.presence?.contextPct };
  }

  private flushBaselines(): void {
    try {
      this.state.journal.flush();
    } catch (error) {
      this.env.log(`A contact baseline is not yet on the disk: ${errorText(error)}`);
    }
  }

  private notice(observer: Member, peer: Member, generation: number): PeerCompaction | undefined {
    const watermark = generation > 0 ? this.watermark(observer, peer) : undefined;
    const previousGeneration = watermark?.seen ?? watermark?.staged;
    if (previousGeneration === undefined || previousGeneration >= generation) return undefined;
    const compactedAt = this.state.generations.get(this.keyOf(peer))?.compactedAt ?? 0;
    return { peerSessionId: peer.id, generation, previousGeneration, compactedAt };
  }

  private advance(observer: Member, peer: Member, generation: number): void {
    const seen = this.watermark(observer, peer)?.seen;
    // A watermark above the peer's generation means that the generation was forgotten and began again.
    if (seen === undefined || seen < generation || seen > this.generationOf(peer))
      this.set(observer, peer, { seen: generation });
  }

  private ends(record: MessageRecord): (Member | undefined)[] {
    const ends = [this.registry.get(record.from), this.registry.get(record.to)];
    return ends.some((member) => !member?.rules.tracksCompaction || member.remote) ? [] : ends;
  }

  private generationOf(member: Member): number {
    return this.state.generations.get(this.keyOf(member))?.generation ?? 0;
  }

  private watermark(observer: Member, peer: Member): Watermark | undefined {
    return this.state.watermarks.get(this.contactKey(observer, peer));
  }

  private set(observer: Member, peer: Member, watermark: Watermark): void {
    this.state.journal.commitOrDefer({ contact: this.contactKey(observer, peer), ...watermark });
  }

  /** Caches the last key. One message needs it several times, and a Map hashes each new string again. */
  private contactKey(observer: Member, peer: Member): string {
    const keys = this.keysOf(observer);
    if (keys.lastPeer !== peer) keys.lastContact = keys.own + this.keyOf(peer);
    keys.lastPeer = peer;
    return keys.lastContact as string;
  }

  private keyOf(member: Member): string {
    return this.keysOf(member).own;
  }

  private keysOf(member: Member): Keys {
    let keys = this.digests.get(member);
    if (!keys) {
      keys = { own: digest(`${this.scopeKey}:${member.id}`) };
      this.digests.set(member, keys);
    }
    return keys;
  }
}

function isAware(member: Member): boolean {
  return member.connections[0]?.supports(COMPACTION_AWARENESS) ?? false;
}
