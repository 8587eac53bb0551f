import { MIN_PREFIX_LENGTH } from "../protocol/address.ts";
import { isGeneratedId, nameKey, PERSON } from "../protocol/names.ts";
import { Member, unregisteredRecord } from "./member.ts";

const NOBODY: ReadonlySet<Member> = new Set();

/** The members of one scope, indexed by ID, name and ID prefix. */
export class Registry {
  /** Every scope has the person. Only `get` finds this member: it is not listed, indexed or stored. */
  readonly person = new Member(unregisteredRecord(PERSON, "person", "", 0));
  private readonly byId = new Map<string, Member>();
  private readonly byName = new Map<string, Set<Member>>();
  private readonly indexedNames = new Map<Member, string[]>();
  private readonly sortedIds: string[] = [];

  get size(): number {
    return this.byId.size;
  }

  get(id: string): Member | undefined {
    return id === PERSON ? this.person : this.byId.get(id);
  }

  all(): MapIterator<Member> {
    return this.byId.values();
  }

  /** Adds a member, or indexes it again after its name has changed. */
  put(member: Member): void {
    if (!this.byId.has(member.id)) this.sortedIds.splice(this.position(member.id), 0, member.id);
    this.byId.set(member.id, member);
    this.unindexNames(member);
    const names = member.rules.discoverable ? [nameKey(member.name), nameKey(member.alias)] : [];
    this.indexedNames.set(member, names);
    for (const name of names) this.byName.set(name, (this.byName.get(name) ?? new Set<Member>()).add(member));
  }

  remove(member: Member | undefined): void {
    if (!member || this.byId.get(member.id) !== member) return;
    this.byId.delete(member.id);
    this.sortedIds.splice(this.position(member.id), 1);
    this.unindexNames(member);
  }

  named(name: string): ReadonlySet<Member> {
    return this.byName.get(name) ?? this.byName.get(nameKey(name)) ?? NOBODY;
  }

  withPrefix(prefix: string): Member[] {
    const members: Member[] = [];
    for (let at = this.position(prefix); this.sortedIds[at]?.startsWith(prefix); at++) {
      members.push(this.byId.get(this.sortedIds[at] as string) as Member);
    }
    return members;
  }

  /** The shortest address made from the ID. It is unique among departed members too, and ends with a whole group. */
  shortId(member: Member): string {
    if (member.remote) return member.alias;
    const { id } = member;
    if (!isGeneratedId(id) || !member.rules.discoverable) return id;
    const at = this.position(id);
    for (let length = MIN_PREFIX_LENGTH; length < id.length; length++) {
      if (id[length] !== "-") continue;
      const prefix = id.slice(0, length);
      const shared = this.sortedIds[at - 1]?.startsWith(prefix) || this.sortedIds[at + 1]?.startsWith(prefix);
      if (!shared && this.named(prefix).size === 0) return prefix;
    }
    return id;
  }

  private unindexNames(member: Member): void {
    for (const name of this.indexedNames.get(member) ?? []) {
      const members = this.byName.get(name);
      if (members?.delete(member) && members.size === 0) this.byName.delete(name);
    }
    this.indexedNames.delete(member);
  }

  /** The index of the first ID that does not sort before `id`. */
  private position(id: string): number {
    let low = 0;
    let high = this.sortedIds.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.sortedIds[middle] as string) < id) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
