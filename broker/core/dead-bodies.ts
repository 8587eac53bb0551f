import type { Place } from "../store/journal.ts";

/** Rewriting this much costs about the same as erasing one body in place. */
const BYTES_PER_ERASURE = 4096;
/** A file with no more than this in use is always rewritten, which also drops old records. */
const SMALL_BYTES = 64 * 1024;
/** This many places are kept in any case, so that light use never commits a journal to a rewrite. */
const ALWAYS_KEPT = 256;

/** The bodies and previews that are no longer needed, and are still in the journal file. */
export class DeadBodies {
  /** Undefined once only a rewrite makes sense. A busy broker would otherwise hold a place for every message. */
  private places: Place[] | undefined = [];
  private erasureCost = 0;

  constructor(private readonly file: { readonly liveBytes: number }) {}

  get isEmpty(): boolean {
    return this.erasureCost === 0;
  }

  /** The places to erase, or undefined when rewriting the file is cheaper. */
  get toErase(): Place[] | undefined {
    return this.file.liveBytes > Math.max(this.erasureCost, SMALL_BYTES) ? this.places : undefined;
  }

  add(place: Place): void {
    this.erasureCost += place.bodyBytes + BYTES_PER_ERASURE;
    if (this.places && this.places.push(place) > ALWAYS_KEPT) this.places = this.toErase;
  }

  clear(): void {
    this.places = [];
    this.erasureCost = 0;
  }
}
