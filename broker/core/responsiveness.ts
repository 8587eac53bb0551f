import { Alarm, type Clock } from "../../lib/clock.ts";
import { isStalled } from "../protocol/question-status.ts";
import { TEAMWORK } from "../protocol/types.ts";
import type { Member } from "./member.ts";
import type { MemberConnection } from "./member-connection.ts";
import type { MessageStore } from "./message-store.ts";
import { statusOf } from "./question-status.ts";
import type { Questions } from "./questions.ts";

const TICK_MS = 1500;
/** The sixth tick after a session's last frame comes within 9 s of it. */
const SILENT_TICKS = 6;

/**
 * Notices a connected session that owes an answer and has been suspended or has hung. It counts ticks and not time,
 * so a broker that was itself suspended blames nobody.
 */
export class Responsiveness {
  /** The members that are being probed, each with the ticks since its last frame. */
  private readonly silentTicks = new Map<Member, number>();
  private readonly tick: Alarm;

  constructor(
    clock: Clock,
    private readonly messages: MessageStore,
    private readonly questions: Pick<Questions, "reportOwedBy" | "onChange">,
  ) {
    this.tick = new Alarm(clock, () => this.probeAll());
    questions.onChange.listen(({ record }) => {
      const asked = messages.registry.get(record.to);
      if (asked) this.consider(asked);
    });
  }

  /** Call when a member may have come to owe an answer. */
  consider(member: Member): void {
    if (this.silentTicks.has(member) || !member.holder || this.messages.owedBy(member.id).size === 0) return;
    this.silentTicks.set(member, 0);
    this.tick.set(TICK_MS);
  }

  /** Call for every frame of a registered connection. */
  heard(member: Member, connection: MemberConnection): void {
    if (connection.isGuest) return;
    if (this.silentTicks.has(member)) this.silentTicks.set(member, 0);
    if (!connection.isUnresponsive) return;
    connection.isUnresponsive = false;
    this.questions.reportOwedBy(member);
  }

  close(): void {
    this.tick.clear();
  }

  private probeAll(): void {
    for (const [member, earlier] of [...this.silentTicks]) {
      const { holder } = member;
      const ticks = earlier + 1;
      if (!holder?.supports(TEAMWORK) || member.rules.askableOffline || !this.isAwaited(member)) {
        this.silentTicks.delete(member);
        continue;
      }
      this.silentTicks.set(member, ticks);
      this.tick.set(TICK_MS);
      if (ticks === 2) holder.send({ type: "probe" });
      if (ticks < SILENT_TICKS) continue;
      holder.isUnresponsive = true;
      this.questions.reportOwedBy(member);
    }
  }

  /** It owes a question that has not stalled already. */
  private isAwaited(member: Member): boolean {
    for (const question of this.messages.owedBy(member.id))
      if (!isStalled(statusOf(this.messages, question, member))) return true;
    return false;
  }
}
