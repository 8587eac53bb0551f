/** The one rule for what an address means. The broker applies it to its members, and a session to its senders. */
import type { Party } from "../../types.ts";
import { fallbackAlias, isGeneratedId, nameKey, PERSON } from "./names.ts";

export const MIN_PREFIX_LENGTH = 8;

/** The parties that an address could mean, by each of the three ways to look one up. */
export interface Directory<T> {
  withId(id: string): T[];
  /** By name or fallback alias, compared with `nameKey`. */
  withName(name: string): T[];
  withIdPrefix(prefix: string): T[];
}

export interface AddressMatch<T> {
  /** `prefix` if any of the matches is by prefix alone. */
  by: "id" | "name" | "prefix";
  matches: T[];
}

/**
 * "user" is always the person. Otherwise an exact ID wins. Failing that the address is a name, or at least 8
 * characters from the start of a generated ID. The caller decides what to do with several matches.
 */
export function matchAddress<T extends { id: string }>(address: string, directory: Directory<T>): AddressMatch<T> {
  const isPerson = address.trim().toLowerCase() === PERSON;
  const byId = directory.withId(isPerson ? PERSON : address);
  if (byId.length > 0 || isPerson) return { by: "id", matches: byId };
  const byName = directory.withName(address);
  const byPrefix =
    address.length < MIN_PREFIX_LENGTH
      ? []
      : directory.withIdPrefix(address).filter((party) => isGeneratedId(party.id) && !byName.includes(party));
  return byPrefix.length === 0 ? { by: "name", matches: byName } : { by: "prefix", matches: [...byName, ...byPrefix] };
}

/** Those of `parties` that an address fits. */
export function partiesCalled<T extends Pick<Party, "id" | "name">>(address: string, parties: T[]): T[] {
  const key = nameKey(address);
  return matchAddress<T>(address, {
    withId: (id) => parties.filter((party) => party.id === id),
    withName: () => parties.filter(({ id, name = "" }) => nameKey(name) === key || nameKey(fallbackAlias(id)) === key),
    withIdPrefix: (prefix) => parties.filter(({ id }) => id.startsWith(prefix)),
  }).matches;
}
