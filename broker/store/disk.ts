import * as fs from "node:fs";
import { join } from "node:path";
import { removeFile, replaceFile, writeAll } from "../../lib/replace-file.ts";

/** The files of one directory, as far as a journal needs them. Every method but the last two throws on failure. */
export interface Disk {
  /** The path to show a person. */
  pathOf(name: string): string;
  list(): string[];
  read(name: string): Buffer | undefined;
  /** After a failure, part of `data` may be in the file. */
  append(name: string, data: Buffer): void;
  truncate(name: string, length: number): void;
  /** Writes each part at its offset. After a failure or a kill, any of their bytes may be in the file. */
  overwrite(name: string, parts: Iterable<[offset: number, data: Buffer]>): void;
  /** All or nothing, whenever the process is killed. */
  replace(name: string, chunks: Iterable<Buffer>): void;
  remove(name: string): void;
  flush(name: string): void;
  syncInBackground(name: string): void;
  close(name: string): void;
}

export class NodeDisk implements Disk {
  private readonly open = new Map<string, number>();

  constructor(private readonly dir: string) {}

  pathOf(name: string): string {
    return join(this.dir, name);
  }

  list(): string[] {
    return fs.readdirSync(this.dir);
  }

  read(name: string): Buffer | undefined {
    return fs.statSync(this.pathOf(name), { throwIfNoEntry: false }) && fs.readFileSync(this.pathOf(name));
  }

  append(name: string, data: Buffer): void {
    writeAll(this.descriptor(name), data);
  }

  truncate(name: string, length: number): void {
    // Windows cannot truncate through a descriptor that was opened for appending.
    this.descriptor(name);
    fs.truncateSync(this.pathOf(name), length);
  }

  overwrite(name: string, parts: Iterable<[offset: number, data: Buffer]>): void {
    // A descriptor that was opened for appending ignores the position of a write.
    const descriptor = fs.openSync(this.pathOf(name), "r+");
    try {
      for (const [offset, data] of parts)
        for (let done = 0; done < data.length;)
          done += fs.writeSync(descriptor, data, done, data.length - done, offset + done);
    } finally {
      fs.closeSync(descriptor);
    }
  }

  replace(name: string, chunks: Iterable<Buffer>): void {
    this.close(name);
    replaceFile(this.pathOf(name), chunks, { flush: true });
  }

  remove(name: string): void {
    this.close(name);
    removeFile(this.pathOf(name));
  }

  flush(name: string): void {
    fs.fdatasyncSync(this.descriptor(name));
  }

  syncInBackground(name: string): void {
    const descriptor = this.open.get(name);
    // The promise covers kills, not power loss, so a failure here changes nothing that was promised.
    if (descriptor !== undefined) fs.fdatasync(descriptor, () => {});
  }

  close(name: string): void {
    const descriptor = this.open.get(name);
    this.open.delete(name);
    if (descriptor !== undefined) fs.closeSync(descriptor);
  }

  private descriptor(name: string): number {
    let descriptor = this.open.get(name);
    if (descriptor === undefined) {
      descriptor = fs.openSync(this.pathOf(name), "a", 0o600);
      this.open.set(name, descriptor);
    }
    return descriptor;
  }
}
