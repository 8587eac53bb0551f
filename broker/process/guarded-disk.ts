import { closeSync, openSync, readFileSync } from "node:fs";
import { NodeDisk } from "../store/disk.ts";
import { fileId } from "./file-id.ts";

/** An open descriptor keeps a deleted file readable. `contents` are those of a file that is still to be put back. */
type Held = { descriptor: number; path: string; id: number | undefined } | { contents: Buffer };

/** A disk that never writes to a file that has been deleted: it first puts the file back, with all that it held. */
export class GuardedDisk extends NodeDisk {
  private readonly held = new Map<string, Held>();
  private seenInPlace: string | undefined;

  /** `keepDirectory` returns only if the directory exists and is still this broker's. */
  constructor(
    dir: string,
    private readonly keepDirectory: () => void,
  ) {
    super(dir);
  }

  override read(name: string): Buffer | undefined {
    if (this.held.has(name)) this.guard(name);
    const data = super.read(name);
    this.hold(name);
    return data;
  }

  override append(name: string, data: Buffer): void {
    this.guarded(name, () => super.append(name, data));
  }

  override truncate(name: string, length: number): void {
    this.guarded(name, () => super.truncate(name, length));
  }

  override overwrite(name: string, parts: Iterable<[offset: number, data: Buffer]>): void {
    this.guarded(name, () => super.overwrite(name, parts));
  }

  override replace(name: string, chunks: Iterable<Buffer>): void {
    this.guarded(name, () => super.replace(name, chunks));
  }

  override remove(name: string): void {
    this.guarded(name, () => super.remove(name));
  }

  override close(name: string): void {
    super.close(name);
    const held = this.held.get(name);
    this.held.delete(name);
    if (held && "descriptor" in held) closeSync(held.descriptor);
  }

  /** Puts back every file that is missing. One that fails is tried again before its next write. */
  restoreAll(): void {
    for (const name of [...this.held.keys()]) this.restore(name);
  }

  private guarded(name: string, write: () => void): void {
    this.guard(name);
    try {
      write();
    } finally {
      this.hold(name);
    }
  }

  private guard(name: string): void {
    // Receipts leave at the end of the tick, so one look covers all the writes that are made in it.
    if (this.seenInPlace === name) return;
    if (this.isInPlace(name)) {
      this.seenInPlace = name;
      process.nextTick(this.forgetSeen);
      return;
    }
    this.keepDirectory();
    this.restore(name);
  }

  private readonly forgetSeen = (): void => {
    this.seenInPlace = undefined;
  };

  private isInPlace(name: string): boolean {
    const held = this.held.get(name);
    return held !== undefined && "id" in held && held.id === fileId(held.path);
  }

  private hold(name: string): void {
    if (this.held.has(name)) return;
    const path = this.pathOf(name);
    const id = fileId(path);
    if (id !== undefined) this.held.set(name, { descriptor: openSync(path, "r"), path, id });
  }

  private restore(name: string): void {
    const held = this.held.get(name);
    if (!held || this.isInPlace(name)) return;
    const contents = "contents" in held ? held.contents : readFileSync(held.descriptor);
    try {
      super.replace(name, [contents]);
    } catch (error) {
      this.held.set(name, { contents });
      throw error;
    }
    this.hold(name);
  }
}
